"""The deployment and cluster files, checked offline and strictly enough to catch a misspelt key."""

import contextlib
import copy
import gzip
import json
import pkgutil
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import jsonschema
import kubernetes_validate
import pytest
import yaml
from botocore import loaders, model, validate
from pydantic import BaseModel, ConfigDict, field_validator

from cbir_ray.errors import InvalidError
from cbir_ray.serving.runtime import LIBRARY_LABELS, TUNING
from cbir_ray.serving.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")

ROOT = Path(__file__).parents[2]
PROVIDER_KEYS = {
    "aws": {"type", "region", "use_internal_ips", "cache_stopped_nodes"},
    "external": {
        *("type", "module", "head_node_id", "launch_multiple", "use_node_id_as_ip"),
        *("disable_node_updaters", "disable_launch_config_check"),
    },
}


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


def check_serve(config):
    from ray.serve.schema import ServeDeploySchema

    assert_nothing_ignored(config, ServeDeploySchema.model_validate(config))
    for application in config["applications"]:
        assert callable(pkgutil.resolve_name(application["import_path"]))
        Settings.read(None, **application["args"])


def assert_nothing_ignored(given, parsed):
    """Serve's own schema lets unknown keys pass."""
    if isinstance(parsed, BaseModel):
        assert given.keys() <= type(parsed).model_fields.keys()
        for key in given:
            assert_nothing_ignored(given[key], getattr(parsed, key))
    elif isinstance(parsed, list):
        for pair in zip(given, parsed, strict=True):
            assert_nothing_ignored(*pair)


class Strict(BaseModel):
    """The fields that the manifest uses, to check it where KubeRay's own definition is absent."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Group(Strict):
    labels: dict[Literal["site", "library"], str]
    rayStartParams: dict[Literal["num-cpus"], str]
    template: dict[Literal["spec"], Any]

    @field_validator("template")
    @classmethod
    def is_a_pod(cls, template):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node"}, **template}
        kubernetes_validate.validate(pod, "1.36", strict=True)
        assert template["spec"]["nodeSelector"].keys() == {"site"}
        for container in template["spec"]["containers"]:
            assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        return template


class WorkerGroup(Group):
    groupName: str
    replicas: int
    minReplicas: int
    maxReplicas: int


class RayCluster(Strict):
    rayVersion: str
    authOptions: dict[Literal["mode"], Literal["token"]]
    enableInTreeAutoscaling: bool
    autoscalerOptions: dict[Literal["version", "idleTimeoutSeconds"], str | int]
    headGroupSpec: Group
    workerGroupSpecs: list[WorkerGroup]


class RayServiceSpec(Strict):
    upgradeStrategy: dict[Literal["type"], Literal["None", "NewCluster"]]
    serveConfigV2: str
    rayClusterConfig: RayCluster


class RayService(Strict):
    apiVersion: Literal["ray.io/v1"]
    kind: Literal["RayService"]
    metadata: dict[Literal["name"], str]
    spec: RayServiceSpec


def check_rayservice(manifest):
    check_serve(yaml.safe_load(RayService.model_validate(manifest).spec.serveConfigV2))


def check_launcher(config):
    from ray.autoscaler._private.util import validate_config

    # The launcher fills this one in, by way of AWS.
    validate_config({"cluster_synced_files": [], **config})
    assert config["provider"].keys() <= PROVIDER_KEYS[config["provider"]["type"]]
    assert config["auth"].keys() <= {"ssh_user"}
    assert config["docker"].keys() <= {
        *("image", "container_name", "run_options", "worker_run_options")
    }
    assert config["head_node_type"] in config["available_node_types"]
    for kind in config["available_node_types"].values():
        assert kind["labels"].keys() <= LIBRARY_LABELS.keys()
        assert kind["resources"].keys() <= {"CPU", "object_store_memory"}
        check_instance(kind["node_config"])


def check_instance(instance):
    description = LOADER.load_service_model("ec2", "service-2")
    shape = model.ServiceModel(description).operation_model("RunInstances").input_shape
    # The launcher picks one of SubnetIds itself.
    fields = {key: value for key, value in instance.items() if key != "SubnetIds"}
    report = validate.ParamValidator().validate({"MinCount": 1, "MaxCount": 1, **fields}, shape)
    assert not report.has_errors(), report.generate_report()


LOADER = loaders.Loader()
CHECKS = {
    "deployments/serve-onprem.yaml": check_serve,
    "deployments/serve-hybrid.yaml": check_serve,
    "deployments/rayservice.yaml": check_rayservice,
    "cluster/aws.yaml": check_launcher,
    "cluster/two-sites.yaml": check_launcher,
    "cluster/two-sites-settings.yaml": lambda fields: Settings.read(None, library=".", **fields),
}
REFUSALS = (
    *(AssertionError, InvalidError, KeyError, ValueError),
    *(jsonschema.ValidationError, kubernetes_validate.ValidationError),
)


def paths_to_keys(tree, path=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        # The names of node types are the file's own.
        if isinstance(key, str) and path != ("available_node_types",):
            yield (*path, key)
        if isinstance(value, dict | list):
            yield from paths_to_keys(value, (*path, key))


def misspelt(tree, path):
    parent = tree = copy.deepcopy(tree)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1] + "x"] = parent.pop(path[-1])
    return tree


def test_every_file_has_a_check():
    found = [*ROOT.glob("deployments/*.yaml"), *ROOT.glob("cluster/*.yaml")]
    assert {str(path.relative_to(ROOT)) for path in found} == CHECKS.keys()


def unnoticed_misspellings(tree, check):
    check(copy.deepcopy(tree))
    passed = set()
    # One of each key is enough, and checking a pod is slow.
    for path in {path[-1]: path for path in paths_to_keys(tree)}.values():
        with contextlib.suppress(*REFUSALS):
            check(misspelt(tree, path))
            passed.add(path)
    return passed


@pytest.mark.parametrize("name", CHECKS)
def test_file_is_valid_and_would_not_be_with_a_misspelt_key(name):
    assert not unnoticed_misspellings(load(name), CHECKS[name])


def closed(schema):
    """Kubernetes drops a field that a definition lacks. This schema refuses it."""
    if "items" in schema:
        return {**schema, "items": closed(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {name: closed(field) for name, field in schema["properties"].items()}
    return {**schema, "properties": properties, "additionalProperties": False}


def test_manifest_fits_kuberays_own_definition(real_data):
    with gzip.open(real_data / "kuberay-rayservice-crd.yaml.gz") as file:
        versions = yaml.load(file, yaml.CSafeLoader)["spec"]["versions"]
    [schema] = [v["schema"]["openAPIV3Schema"] for v in versions if v["name"] == "v1"]
    check = jsonschema.Draft4Validator(closed(schema)).validate
    passed = unnoticed_misspellings(load("deployments/rayservice.yaml"), check)
    # The keys of these are free text to KubeRay, and `check_rayservice` knows ours.
    assert {path[-2] for path in passed} <= {"labels", "nodeSelector", "rayStartParams", "limits"}


def test_cloud_pods_can_reach_neither_the_library_nor_the_slides():
    cluster = load("deployments/rayservice.yaml")["spec"]["rayClusterConfig"]
    assert cluster["headGroupSpec"]["labels"] == LIBRARY_LABELS
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        assert pod["nodeSelector"]["site"] == group["labels"]["site"]
        claims = [volume for volume in pod["volumes"] if "persistentVolumeClaim" in volume]
        assert bool(claims) == (group["labels"]["site"] == "onprem")


def test_pods_use_a_local_image_and_can_write_only_the_heads_library():
    cluster = load("deployments/rayservice.yaml")["spec"]["rayClusterConfig"]
    writable = []
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        assert {container["imagePullPolicy"] for container in pod["containers"]} == {"IfNotPresent"}
        assert pod["securityContext"]["fsGroup"] == pod["securityContext"]["runAsUser"]
        claims = filter(None, (volume.get("persistentVolumeClaim") for volume in pod["volumes"]))
        writable.append([claim["claimName"] for claim in claims if not claim.get("readOnly")])
    assert writable == [["cbir-library"], [], []]


def test_aws_nodes_leave_nothing_to_the_launchers_defaults():
    config = load("cluster/aws.yaml")
    for kind in config["available_node_types"].values():
        assert kind["node_config"].keys() >= {
            "ImageId",
            "IamInstanceProfile",
            "BlockDeviceMappings",
        }
    assert "--env AWS_EC2_METADATA_DISABLED=false" in config["docker"]["worker_run_options"]
    for role in ("head", "worker"):
        assert config[f"{role}_setup_commands"] == []
        assert "--disable-usage-stats" in config[f"{role}_start_ray_commands"][-1]
    for command in config["initialization_commands"]:
        subprocess.run(["bash", "-n", "-c", command], check=True)


def test_the_launcher_mounts_rays_token_where_the_images_user_looks():
    from ray.autoscaler._private.auth_token import AUTH_TOKEN_REMOTE_PATH
    from ray.autoscaler._private.command_runner import DockerCommandRunner

    dockerfile = (ROOT / "deployments/Dockerfile").read_text()
    image_env = re.findall(r"\b[A-Z]\w+=\S+", dockerfile.partition("\nENV ")[2])
    commands = []

    def on_host(command, **_):
        commands.append(command)
        return json.dumps(image_env).encode() if ".Config.Env" in command else b"docker"

    # Nothing is run: the runner's way to its host only records the commands.
    runner = object.__new__(DockerCommandRunner)
    docker = load("cluster/aws.yaml")["docker"] | {"disable_shm_size_detection": True}
    host = SimpleNamespace(run=on_host, ssh_user="ubuntu", cluster_name="c")
    vars(runner).update(ssh_command_runner=host, docker_config=docker, docker_cmd="docker")
    vars(runner).update(container_name=docker["container_name"], initialized=False)
    runner.run_init(as_head=False, file_mounts={AUTH_TOKEN_REMOTE_PATH: "t"}, sync_run_yet=True)
    assert ":/home/cbir/.ray/auth_token " in commands[-1]
    assert "AWS_EC2_METADATA_DISABLED=false" in commands[-1]


def test_a_joined_node_keeps_the_users_aws_profiles(tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text("[profile lab]")
    (tmp_path / "ray").write_text('#!/bin/sh\ncat "$HOME/.aws/config"')
    (tmp_path / "ray").chmod(0o700)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path), "RAY_AUTH_TOKEN": "t"}
    for _ in range(2):
        shown = subprocess.check_output([ROOT / "cluster/join-onprem.sh", "127.0.0.1:1"], env=env)
        assert shown == b"[profile lab]"


def test_manifest_names_the_installed_ray():
    from ray import __version__

    cluster = load("deployments/rayservice.yaml")["spec"]["rayClusterConfig"]
    assert cluster["rayVersion"] == __version__


def test_image_runs_ray_as_the_server_does_and_copies_files_that_exist():
    text = (ROOT / "deployments/Dockerfile").read_text()
    assert TUNING.items() <= dict(re.findall(r"(RAY_\w+)=(\S+)", text)).items()
    sent = (ROOT / "deployments/Dockerfile.dockerignore").read_text().split()
    for line in re.findall(r"^COPY (.+)", text, re.MULTILINE):
        for source in line.split()[:-1]:
            assert (ROOT / source).exists()
            assert f"!{source}" in sent


def test_a_node_does_not_join_without_rays_token():
    script = [ROOT / "cluster/join-onprem.sh", "127.0.0.1:1"]
    done = subprocess.run(script, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert done.returncode
    assert "set RAY_AUTH_TOKEN" in done.stderr
