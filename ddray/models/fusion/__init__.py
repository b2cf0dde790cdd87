"""`fusion`: appearance, posture, trajectory and motion, each weighted by what it showed on unseen performers."""
