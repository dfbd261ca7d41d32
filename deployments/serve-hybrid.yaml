# For `serve deploy` on a cluster with on-prem and cloud nodes, a partner hospital and a mirror.
# Cloud nodes get slides tagged cloud=yes through S3, and never see any other.
proxy_location: EveryNode
http_options:
  host: 0.0.0.0
  port: 8000
  ssl_certfile: /secrets/tls.pem
  ssl_keyfile: /secrets/tls.pem
logging_config:
  enable_access_log: false
applications:
  - name: cbir-ray
    import_path: cbir_ray.serving.ingress:build
    args:
      library: /library
      slide_folders: [/slides]
      max_ingress: 4
      cloud: true
      cloud_workers: 32
      storage:
        url: s3://example-bucket/cbir-ray
      peers:
        - name: partner
          url: https://cbir.partner.example:8000
          token_file: /secrets/partner-token
        - name: mirror
          url: https://cbir.mirror.example:8000
          token_file: /secrets/mirror-token
          mirror: true
