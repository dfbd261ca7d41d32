# For `serve deploy` on a cluster of on-prem nodes that run the image and share /library and /slides.
# The head is the library's node.
proxy_location: HeadOnly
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
