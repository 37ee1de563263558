# For Ray's cluster launcher. Change the region, the images and the instance profile, and put a
# token in ~/.ray/auth_token with `ray get-auth-token --generate`.
#   ray up cluster.yaml
#   ray dashboard cluster.yaml    # a tunnel to 127.0.0.1:8265, for `ray job submit`
cluster_name: vad
max_workers: 36
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/vad:cuda
  container_name: vad
  run_options: [--env RAY_AUTH_MODE=token]

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  # It keeps the launcher's own role, which starts nodes. Add s3-policy.json to that.
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  decode:
    min_workers: 0
    max_workers: 32
    resources: {}
    node_config:
      InstanceType: c6i.4xlarge
      IamInstanceProfile: {Name: vad}
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
  encode:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 0, GPU: 1} # Its cores are left to feed the GPU. For training, give it 4.
    node_config:
      InstanceType: g5.xlarge
      IamInstanceProfile: {Name: vad}
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

setup_commands: [] # The image has all that is needed.
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
