"""Where actors may run, in the terms of Ray's scheduler."""

import os
from typing import Any, NamedTuple

import ray

from cbir_ray.errors import InvalidError
from cbir_ray.models.status import Node
from cbir_ray.serving.runtime import LIBRARY_LABELS

_HEAD = "node:__internal_head__"
_ONPREM, _CLOUD = {"site": "onprem"}, {"site": "cloud"}

BY_LIBRARY: dict[str, Any] = {"num_cpus": 0, "label_selector": LIBRARY_LABELS}
"""For whatever needs the library's folder, or sees every slide's name."""
ONPREM: dict[str, Any] = {"label_selector": _ONPREM}
CLOUD: dict[str, Any] = {"label_selector": _CLOUD}
ONPREM_ELSE_CLOUD: dict[str, Any] = {**ONPREM, "fallback_strategy": [CLOUD]}


class Process(NamedTuple):
    node: Node
    pid: int


def on_node(node: Node) -> dict[str, Any]:
    return {"label_selector": {"ray.io/node-id": node.id}}


def live_nodes() -> list[Node]:
    return [
        Node(
            id=node["NodeID"],
            site="onprem" if node["Labels"].get("site") == "onprem" else "cloud",
            cpus=node["Resources"].get("CPU", 0),
            library=LIBRARY_LABELS.items() <= node["Labels"].items(),
            head=_HEAD in node["Resources"],
        )
        for node in ray.nodes()
        if node["Alive"]
    ]


def library_node() -> Node:
    """Ray would wait for ever, and in silence, for a label that no node has."""
    found = [node for node in live_nodes() if node.library]
    if len(found) != 1:
        raise InvalidError(
            f"The cluster has {len(found)} nodes started with `--labels site=onprem,library=yes`, "
            "and needs exactly one: the machine whose disk holds the library."
        )
    return found[0]


def this_process() -> Process:
    here = ray.get_runtime_context().get_node_id()
    return Process(next(node for node in live_nodes() if node.id == here), os.getpid())
