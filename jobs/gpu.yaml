# For any job on the clusters in cluster/, which start with no GPU. Unless told to ask for GPUs, a job uses only
# those that it finds. Without a GPU to be had, it waits for cluster.wait_s and then fails.
cluster:
  gpu_workers: 4  # One to a GPU: the most that those clusters grow to.
