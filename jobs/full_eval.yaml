# python -m ddray.jobs.full_eval DATASET --config jobs/full_eval.yaml
# Every experiment that the input allows, with its whole grid.
fps: 10
pose:
  estimator: blazepose
  driver: prominent
backbone:
  fps: 5
  pooling: 2x2
evaluation:
  seed: 0
  outer_folds: 5
  inner_folds: 3
  random_protocols: [holdout, kfold]
  repeats: 10
