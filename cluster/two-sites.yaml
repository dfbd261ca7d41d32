# Two sites on one machine, for two_sites.py. Ray's real autoscaler starts each node as a process.
cluster_name: cbir-ray-two-sites
max_workers: 4
idle_timeout_minutes: 0.05
provider:
  type: external
  module: ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider
  head_node_id: fffffffffffffffffffffffffffffffffffffffffffffffffff00000
  launch_multiple: true
  use_node_id_as_ip: true
  disable_node_updaters: true
  disable_launch_config_check: true
head_node_type: ray.head.default
available_node_types:
  ray.head.default:
    labels: {site: onprem, library: "yes"}
    resources: {CPU: 0}
    max_workers: 0
    node_config: {}
  onprem:
    labels: {site: onprem}
    resources: {CPU: 1, object_store_memory: 100000000}
    priority: 1
    min_workers: 1
    max_workers: 2
    node_config: {}
  cloud:
    labels: {site: cloud}
    resources: {CPU: 1, object_store_memory: 100000000}
    min_workers: 0
    max_workers: 2
    node_config: {}
auth: {}
docker: {}
file_mounts: {}
cluster_synced_files: []
file_mounts_sync_continuously: false
initialization_commands: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands: []
worker_start_ray_commands: []
