# A CPU head, with CPU and GPU workers that grow from none. Fill in each REPLACE_ME, then: ray up cluster/aws.yaml
cluster_name: ddray
auth_mode: token  # `ray up` copies this machine's token to every node.
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: REPLACE_ME
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  container_name: ddray
  head_image: REPLACE_ME/ddray:cpu
  worker_image: REPLACE_ME/ddray:cpu
  run_options:
    - --ulimit nofile=65536:65536
    - --env DDRAY_HOME=s3://REPLACE_ME/ddray

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 2}  # The other two are left to Ray and the job's driver.
    node_config: &node
      InstanceType: m7a.xlarge  # With bf16 instructions. Its CPU decides the precision for every worker.
      ImageId: ami-REPLACE_ME  # Ubuntu with Docker, NVIDIA's driver 580 or later and its container toolkit.
      # Keep this on every node type. Without it, the launcher makes a group that opens SSH to every address.
      SecurityGroupIds: [sg-REPLACE_ME]
      # Without this, the launcher gives the head all of EC2 and S3, and the workers no S3 at all.
      IamInstanceProfile: {Name: REPLACE_ME-head}
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8}
    node_config:
      <<: *node
      InstanceType: m7a.2xlarge
      IamInstanceProfile: {Name: REPLACE_ME-worker}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 0, GPU: 1}  # Its CPU has no bf16, so the other machines decode for it.
    docker:
      worker_image: REPLACE_ME/ddray:gpu
      worker_run_options: [--gpus all]
    node_config:
      <<: *node
      InstanceType: g5.xlarge
      IamInstanceProfile: {Name: REPLACE_ME-worker}

# For a private registry, log in here. These run on each host, before the image is pulled.
initialization_commands: []
# The image holds everything, so the launcher's own installation steps are turned off.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
