# One image for a single server and for every node of a cluster. From the project's folder:
#
#     docker build -f deployments/Dockerfile -t cbir-ray .
#
# Ray refuses a node whose Python differs from the head's, even in its last number. If some nodes
# do not run the image, give their version, as in `--build-arg PYTHON=3.11.13`.
ARG PYTHON=3.11
FROM python:${PYTHON}-slim

# KubeRay's probes use wget, and Ray's autoscaler sets up new nodes with ssh and rsync.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv \
    && useradd --create-home --uid 1000 cbir \
    && install -d -o cbir -m 700 /library

WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY cbir_ray cbir_ray
RUN UV_PROJECT_ENVIRONMENT=/usr/local uv sync --locked --no-dev --extra s3 --no-editable \
    --inexact --compile-bytecode --no-cache
# The autoscaler needs boto3 on AWS, in a version that fits the S3 client's botocore.
RUN pip install --no-cache-dir boto3 "$(pip list --format=freeze | grep '^botocore==')"

USER cbir
WORKDIR /home/cbir
# Without this file Ray probes cloud metadata addresses, even with usage reports turned off.
RUN echo '{}' > ray_bootstrap_config.yaml && mkdir -m 700 .ray
# The cluster launcher mounts Ray's token in .ray under this HOME, or else under /root.
ENV HOME=/home/cbir \
    CBIR_LIBRARY=/library \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled:// \
    RAY_worker_niceness=0 \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH=cbir_ray.serving.http.front.middleware \
    RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD=0 \
    RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP=0 \
    RAY_SERVE_LOG_TO_STDERR=0 \
    RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S=60

EXPOSE 8000
CMD ["cbir-ray", "serve", "--host", "0.0.0.0"]
