# python -m ddray.jobs.detect MODEL INPUT --out DIR --config jobs/detect.yaml
# The extraction settings come from the model.
detect:
  step_s: 0.5
  min_duration_s: 1.5
  # normal: safe_driving  # the label of normal driving, when its name does not tell
  # normal_share: 0.9  # the share of time that is expected to be normal driving
