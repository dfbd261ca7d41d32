# For KubeRay 1.5.1 or later, on one Kubernetes cluster whose nodes are labelled site=onprem or
# site=cloud. It needs the image, the claims cbir-library and cbir-slides, and the secret cbir-s3.
# Several nodes mount both claims, so the library's has to be ReadWriteMany, and the slides'
# ReadWriteMany or ReadOnlyMany.
# KubeRay probes Serve over plain HTTP, so TLS belongs to your Ingress. docs/deployment.md has the steps.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: cbir-ray
spec:
  # A second cluster beside the first would run the library's open jobs twice.
  upgradeStrategy:
    type: None
  serveConfigV2: |
    proxy_location: HeadOnly
    http_options:
      host: 0.0.0.0
      port: 8000
    logging_config:
      enable_access_log: false
    applications:
      - name: cbir-ray
        import_path: cbir_ray.serving.ingress:build
        args:
          library: /library
          slide_folders: [/slides]
          staging: /staging
          max_ingress: 4
          cloud: true
          storage:
            url: s3://example-bucket/cbir-ray
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    headGroupSpec:
      labels: {site: onprem, library: "yes"}
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          nodeSelector: {site: onprem}
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
          containers:
            - name: ray-head
              image: cbir-ray:latest
              imagePullPolicy: IfNotPresent
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              env:
                - {name: RAY_health_check_period_ms, value: "1000"}
                - {name: RAY_health_check_timeout_ms, value: "2000"}
                - {name: RAY_health_check_failure_threshold, value: "3"}
              envFrom:
                - secretRef: {name: cbir-s3}
              resources:
                limits: {cpu: "8", memory: 16Gi}
              volumeMounts:
                - {name: library, mountPath: /library}
                - {name: slides, mountPath: /slides, readOnly: true}
          # Kubernetes gives the files of a claim to fsGroup, unless the claim is read-only here.
          volumes:
            - {name: library, persistentVolumeClaim: {claimName: cbir-library}}
            - {name: slides, persistentVolumeClaim: {claimName: cbir-slides, readOnly: true}}
    workerGroupSpecs:
      - groupName: onprem
        labels: {site: onprem}
        replicas: 1
        minReplicas: 1
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            nodeSelector: {site: onprem}
            restartPolicy: Never
            securityContext:
              runAsNonRoot: true
              runAsUser: 1000
              fsGroup: 1000
              fsGroupChangePolicy: OnRootMismatch
            containers:
              - name: ray-worker
                image: cbir-ray:latest
                imagePullPolicy: IfNotPresent
                envFrom:
                  - secretRef: {name: cbir-s3}
                resources:
                  limits: {cpu: "8", memory: 32Gi}
                volumeMounts:
                  - {name: library, mountPath: /library, readOnly: true}
                  - {name: slides, mountPath: /slides, readOnly: true}
                  - {name: staging, mountPath: /staging}
            volumes:
              - {name: library, persistentVolumeClaim: {claimName: cbir-library, readOnly: true}}
              - {name: slides, persistentVolumeClaim: {claimName: cbir-slides, readOnly: true}}
              - {name: staging, emptyDir: {}}
      # These pods mount neither the library nor the slides.
      - groupName: cloud
        labels: {site: cloud}
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            nodeSelector: {site: cloud}
            restartPolicy: Never
            securityContext:
              runAsNonRoot: true
              runAsUser: 1000
              fsGroup: 1000
              fsGroupChangePolicy: OnRootMismatch
            containers:
              - name: ray-worker
                image: cbir-ray:latest
                imagePullPolicy: IfNotPresent
                envFrom:
                  - secretRef: {name: cbir-s3}
                resources:
                  limits: {cpu: "8", memory: 32Gi}
                volumeMounts:
                  - {name: staging, mountPath: /staging}
            volumes:
              - {name: staging, emptyDir: {}}
