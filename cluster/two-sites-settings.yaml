# Settings for two_sites.py, quick enough to watch and with room for a few replicas.
cloud: true
cloud_workers: 2
max_replicas: 4
replica_load: 0.25
scale_up_seconds: 2
scale_down_seconds: 5
