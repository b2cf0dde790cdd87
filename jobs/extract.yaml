# python -m ddray.jobs.extract INPUT --config jobs/extract.yaml
# Later jobs find this work in the store only if these settings are the same in theirs.
fps: 10
pose:
  estimator: blazepose
  driver: prominent
camera:
  mirror: false
  # driver_region: [0.0, 0.0, 0.6, 1.0]  # left, top, right, bottom; needed when a passenger is in view
