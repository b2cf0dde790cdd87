# python -m ddray.jobs.full_eval DATASET --config jobs/paper.yaml
# The papers' own settings. CMU's OpenPose weights are for non-commercial use; --pose-weights names others.
fps: all
pose:
  estimator: openpose
  driver: most_confident
backbone:
  fps: all
  pooling: flatten
evaluation:
  experiments:
    - joints-lstm
    - adf-lstm
    - joints-key-lstm
    - adf-key-lstm
    - adf-key-svm
    - vgg16-lstm
    - inception-lstm
    - phog-rf
    - phog-svm
    - phog-knn
    - phog-mlp
  outer_folds: 5
  inner_folds: 3
  random_protocols: [holdout, kfold]
  repeats: 100
  beyond_paper: false
  save_models: false  # Flattened, each fold's Inception model has 134 million weights.
