# For any job on the clusters in cluster/, which start with no GPU. Unless told to ask for GPUs, a job uses only
# those that it finds. Without a GPU to be had, it waits for cluster.wait_s and then fails.
cluster:
  gpus_per_worker: 0.5
  workers: 8  # Four GPUs: the most that those clusters grow to.
