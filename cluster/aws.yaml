# An autoscaled group of cloud nodes, which on-prem nodes join with join-onprem.sh:
#
#     ray up cluster/aws.yaml
#
# The head only schedules. The library, the ingress and every private slide stay on-prem.
# Both sites need one private network, such as a VPN. Fill in the values marked "yours".
# docs/deployment.md has the steps, and what each instance profile has to allow.
cluster_name: cbir-ray
auth_mode: token
max_workers: 16
idle_timeout_minutes: 2
provider:
  type: aws
  region: eu-west-1 # yours
  use_internal_ips: true
  # A released node is deleted, and with it the slides that it staged.
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  # Yours: built from deployments/Dockerfile, and pushed to ECR.
  image: 000000000000.dkr.ecr.eu-west-1.amazonaws.com/cbir-ray:latest
  container_name: cbir-ray
  run_options:
    - --ulimit nofile=65536:65536
  worker_run_options:
    # Workers read the storage with their instance's role, which cbir-ray asks for only if told to.
    - --env AWS_EC2_METADATA_DISABLED=false
    - --env AWS_DEFAULT_REGION=eu-west-1 # yours: the bucket's
head_node_type: head
available_node_types:
  head:
    labels: {site: cloud}
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.large
      ImageId: ami-00000000 # yours: Ubuntu 24.04 for amd64, in your region
      IamInstanceProfile: {Name: cbir-ray-head} # yours
      SubnetIds: [subnet-00000000] # yours
      SecurityGroupIds: [sg-00000000] # yours: open to the two sites alone
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 100, Encrypted: true}
  cloud:
    labels: {site: cloud}
    resources: {CPU: 8}
    min_workers: 0
    max_workers: 16
    node_config:
      InstanceType: c7i.2xlarge
      ImageId: ami-00000000 # yours
      IamInstanceProfile: {Name: cbir-ray-worker} # yours
      SubnetIds: [subnet-00000000] # yours
      SecurityGroupIds: [sg-00000000] # yours
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 500, Encrypted: true}
# These run on each instance itself, before the image is pulled with the instance's role.
initialization_commands:
  - cloud-init status --wait || true
  - >-
    sudo apt-get update && sudo DEBIAN_FRONTEND=noninteractive
    apt-get -o DPkg::Lock::Timeout=300 install --yes docker.io amazon-ecr-credential-helper rsync
  # The new group counts only in a new ssh connection, and Ray keeps its old one for 10 seconds.
  - sudo usermod --append --groups docker ubuntu && sleep 11
  - >-
    mkdir -p ~/.docker && echo '{"credsStore": "ecr-login"}' > ~/.docker/config.json
# The image has all that is needed. Left out, these would install Ray's own choice of packages.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
# The launcher overrides the image's setting for usage reports, and the flag overrides the launcher.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=1 RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=2000
    RAY_health_check_failure_threshold=3
    ray start --head --port=6379 --num-cpus=0 --labels=site=cloud --include-dashboard=false
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --labels=site=cloud --disable-usage-stats
