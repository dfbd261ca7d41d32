# An autoscaled group of cloud nodes, which on-prem nodes join with join-onprem.sh:
#
#     ray up cluster/aws.yaml
#
# The head only schedules. The library, the ingress and every private slide stay on-prem.
# Both sites need one private network, such as a VPN. Fill in the values marked "yours".
cluster_name: cbir-ray
auth_mode: token
max_workers: 16
idle_timeout_minutes: 2
provider:
  type: aws
  region: eu-west-1
  use_internal_ips: true
  # A released node is deleted, and with it the slides that it staged.
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  image: cbir-ray:latest # yours: built from deployments/Dockerfile
  container_name: cbir-ray
head_node_type: head
available_node_types:
  head:
    labels: {site: cloud}
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.large
      SubnetIds: [subnet-00000000] # yours
      SecurityGroupIds: [sg-00000000] # yours: open to the two sites alone
  cloud:
    labels: {site: cloud}
    resources: {CPU: 8}
    min_workers: 0
    max_workers: 16
    node_config:
      InstanceType: c7i.2xlarge
      SubnetIds: [subnet-00000000] # yours
      SecurityGroupIds: [sg-00000000] # yours
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 500, Encrypted: true}
setup_commands: []
head_setup_commands:
  - pip install --user boto3
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=1 RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=2000
    RAY_health_check_failure_threshold=3
    ray start --head --port=6379 --num-cpus=0 --labels=site=cloud --include-dashboard=false
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --labels=site=cloud
