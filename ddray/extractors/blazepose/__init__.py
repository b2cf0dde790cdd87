"""BlazePose, the default pose estimator: a detector finds people, and a landmark network follows them."""
