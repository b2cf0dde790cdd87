# ray job submit --runtime-env jobs/runtime_env.yaml -- python -m ddray.jobs.full_eval
# Submit from the repository's root. The cluster's image supplies the libraries.
# Put no credentials here: the dashboard shows a job's runtime environment.
working_dir: .
excludes:  # All but the package and these configurations, so that no footage is uploaded.
  - /*
  - "!/."  # Ray asks about the folder itself too.
  - "!/ddray"
  - "!/ddray/"
  - "!/jobs"
  - "!/jobs/"
  - __pycache__
env_vars:
  PYTHONUNBUFFERED: "1"
