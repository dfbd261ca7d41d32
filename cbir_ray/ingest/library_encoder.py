"""A library's encoder: choosing it, keeping a copy of its networks, and mending that copy."""

from contextlib import suppress
from dataclasses import replace

from cbir_ray.backend.archive import Archive
from cbir_ray.encoders.families import stored_as
from cbir_ray.encoders.registry import DEFAULT, Choice, choose
from cbir_ray.encoders.spec import EncoderSpec
from cbir_ray.errors import CbirError, DamagedError, InvalidError


def settle_encoder(archive: Archive, wanted: str | None) -> EncoderSpec:
    """The spec to index with. The library keeps a copy of its networks, so no node downloads."""
    present = archive.catalog.snapshot().spec
    if present and wanted in (None, present.name) and not damaged_networks(archive, present):
        return present
    if present and wanted in (None, present.name):
        return mend_encoder(archive, present)
    choice = choose(wanted or DEFAULT)
    if present and _same_weights(present, choice.spec):
        return _replace_networks(archive, present, choice)
    check_same(present, choice.spec)
    return _store(archive, choice)


def check_same(present: EncoderSpec | None, spec: EncoderSpec) -> None:
    if present and present.name != spec.name:
        raise InvalidError(
            f"This library is indexed with {present.name}, and cannot also hold {spec.name}: "
            "index into a new library."
        )


def damaged_networks(archive: Archive, spec: EncoderSpec) -> list[str]:
    """The index files of the spec's networks that are missing, or are not what was stored."""
    return [n.file for n in spec.networks if stored_as(archive.files.read(n.file))[1] != n.checksum]


def mend_encoder(archive: Archive, spec: EncoderSpec) -> EncoderSpec:
    """Make the library's copy again from where it came, if the same weights are still there."""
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
        return present.name == offered.name
    checksums = [[network.checksum for network in spec.networks] for spec in (present, offered)]
    return checksums[0] == checksums[1] or present.name == offered.source


def _replace_networks(archive: Archive, present: EncoderSpec, choice: Choice) -> EncoderSpec:
    if not damaged_networks(archive, present):
        return present
    spec = replace(present, networks=_store(archive, choice).networks, source=choice.spec.source)
    archive.catalog.publish([], spec)
    return spec


def _store(archive: Archive, choice: Choice) -> EncoderSpec:
    for network, graph in zip(choice.spec.networks, choice.graphs, strict=True):
        with archive.files.writing(network.file) as file:
            file.write(graph)
    return choice.spec
