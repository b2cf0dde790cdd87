# python -m ddray.jobs.train DATASET --out MODEL --config jobs/train.yaml
# The model carries the extraction settings, and `predict` and `detect` take them from it.
fps: 10
image_fps: 1.5
pose:
  estimator: blazepose
  driver: prominent
evaluation:
  seed: 0
  outer_folds: 5
  inner_folds: 3
