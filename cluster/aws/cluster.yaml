# For Ray's cluster launcher. Change the region, the images, the AMI and the security group, and put
# a token in ~/.ray/auth_token with `ray get-auth-token --generate`.
# Make two instance profiles: vad-worker with s3-policy.json, and vad-head with that, the launcher's
# EC2 rights and iam:PassRole for vad-worker. The launcher's own role could write to any bucket.
# Make a security group that admits all traffic from itself, and SSH from your own address. The
# launcher's own group admits SSH from anywhere, whatever rules provider.security_group adds.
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
  image: registry.example.com/vad:0.1.0-cuda
  container_name: vad
  run_options: [--env RAY_AUTH_MODE=token]

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &ami ami-00000000000000000 # With Docker, and a driver for CUDA 13.
      IamInstanceProfile: {Name: vad-head}
      SecurityGroupIds: &group [sg-00000000000000000]
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  decode:
    min_workers: 0
    max_workers: 32
    resources: {}
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *ami
      IamInstanceProfile: {Name: vad-worker}
      SecurityGroupIds: *group
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
  encode:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 0, GPU: 1} # Its cores are left to feed the GPU. For training, give it 4.
    node_config:
      InstanceType: g5.xlarge
      ImageId: *ami
      IamInstanceProfile: {Name: vad-worker}
      SecurityGroupIds: *group
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

initialization_commands: [] # Log in here if the registry is private.
setup_commands: [] # The image has all that is needed.
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
