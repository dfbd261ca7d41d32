"""A library's encoder: choosing it, keeping a copy of its networks, and mending that copy."""

from contextlib import suppress
from dataclasses import replace

from cbir_ray.backend.archive import Archive
from cbir_ray.encoders.families import stored_as
from cbir_ray.encoders.registry import BY_NAME, DEFAULT, Choice, choose
from cbir_ray.encoders.spec import EncoderSpec
from cbir_ray.errors import CbirError, DamagedError, InvalidError


def settle_encoder(archive: Archive, wanted: str | None) -> tuple[EncoderSpec, EncoderSpec | None]:
    """The spec to index with now, and the one to change over to, if another was asked for.

    The library keeps a copy of their networks, so that no node has to download anything.
    """
    present = archive.catalog.snapshot().spec
    if present and wanted in (None, present.name):
        return mend_encoder(archive, present), None
    choice = choose(wanted or DEFAULT)
    if present is None:
        return _store(archive, choice), None
    # A folder names only weights, so a library that has those keeps what it has made of them.
    if present.name == choice.spec.name or (
        wanted not in BY_NAME and _same_weights(present, choice.spec)
    ):
        return _replace_networks(archive, present, choice), None
    return mend_encoder(archive, present), _store(archive, choice)


def check_same(present: EncoderSpec | None, spec: EncoderSpec) -> None:
    if present and present.name != spec.name:
        raise InvalidError(
            f"The library's encoder was changed to {present.name} while slides were being encoded "
            f"with {spec.name}: index them again."
        )


def damaged_networks(archive: Archive, spec: EncoderSpec) -> list[str]:
    """The index files of the spec's networks that are missing, or are not what was stored."""
    return [n.file for n in spec.networks if stored_as(archive.files.read(n.file))[1] != n.checksum]


def mend_encoder(archive: Archive, spec: EncoderSpec) -> EncoderSpec:
    """Make the library's copy again from where it came, if the same weights are still there."""
    if not damaged_networks(archive, spec):
        return spec
    with suppress(CbirError):
        if _same_weights(spec, (choice := choose(spec.source)).spec):
            return _replace_networks(archive, spec, choice)
    raise DamagedError(
        f"The library's copy of its encoder {spec.name} is damaged, and its weights are no longer "
        "where they came from: index any of its slides with an --encoder that has them."
    )


def _same_weights(present: EncoderSpec, offered: EncoderSpec) -> bool:
    """Where the weights' digest was never recorded, the graph's or the hub's name has to do."""
    if present.weights or not present.networks:
        return present.weights == offered.weights
    return present.name == offered.source or any(
        network.checksum == present.networks[0].checksum for network in offered.networks
    )


def _replace_networks(archive: Archive, present: EncoderSpec, choice: Choice) -> EncoderSpec:
    if not damaged_networks(archive, present):
        return present
    networks = _store(archive, choice).networks[: len(present.networks)]
    source = choice.spec.source if choice.spec.name == present.name else present.source
    spec = replace(present, networks=networks, source=source)
    archive.catalog.publish([], spec)
    return spec


def _store(archive: Archive, choice: Choice) -> EncoderSpec:
    for network, graph in zip(choice.spec.networks, choice.graphs, strict=True):
        with archive.files.writing(network.file) as file:
            file.write(graph)
    return choice.spec
