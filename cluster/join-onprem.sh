#!/bin/sh
# Makes this machine an on-prem node, and runs until it is stopped.
#
#     cluster/join-onprem.sh HEAD:6379 library    the one machine whose disk holds the library
#     cluster/join-onprem.sh HEAD:6379            any other
#     cluster/join-onprem.sh head library         start a new cluster here, with no cloud
set -eu
address=${1:?give the address of the head node, or "head"}
: "${RAY_AUTH_TOKEN:?set RAY_AUTH_TOKEN to the same secret on every node}"
labels=site=onprem
if [ "${2:-}" = library ]; then labels=$labels,library=yes; fi

export XDG_CACHE_HOME="${XDG_CACHE_HOME:-$HOME/.cache}"
aws="$HOME/.aws"
# Without this file in its home, Ray probes cloud metadata addresses.
export HOME="$XDG_CACHE_HOME/cbir-ray/node"
mkdir -p "$HOME"
echo '{}' > "$HOME/ray_bootstrap_config.yaml"
# AWS profiles and their cached logins are looked for in the home folder.
ln -sfn "$aws" "$HOME/.aws"
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
export RAY_worker_niceness=0 PYTHONWARNINGS=ignore::DeprecationWarning

if [ "$address" = head ]; then
    export RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=2000
    export RAY_health_check_failure_threshold=3
    exec ray start --block --labels="$labels" --head --include-dashboard=false
fi
exec ray start --block --labels="$labels" --address="$address"
