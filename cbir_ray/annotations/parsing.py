"""Recognises an annotation file's format by its content, and reads its shapes."""

import gzip
import io
import zipfile
import zlib
from pathlib import PurePath
from typing import Literal
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from cbir_ray import limits
from cbir_ray.annotations import asap, imagescope, ndpa, qupath, spreadsheet
from cbir_ray.annotations.shapes import Annotation
from cbir_ray.errors import DamagedError, InvalidError, TooLargeError, UnsupportedError
from cbir_ray.tables import read_text

Format = Literal["qupath", "imagescope", "asap", "ndpa", "table"]

_XML_FORMATS = "ImageScope, ASAP or NDP.view XML"


def unpack(name: str, data: bytes) -> tuple[str, bytes]:
    """Return the name and content of the file in a gzip or zip file. Any other is left as it is."""
    files = unpack_all(name, data)
    if len(files) > 1:
        raise InvalidError(f"{name} holds {len(files)} files. Unpack it, and import each.")
    return files[0]


def unpack_all(name: str, data: bytes) -> list[tuple[str, bytes]]:
    """As `unpack`, but a zip file may hold several files."""
    # One byte past the limit is enough for `read_text` to refuse the file.
    most = limits.MAX_TABLE_BYTES + 1
    try:
        if data.startswith(b"\x1f\x8b"):
            inner = PurePath(name).stem if name.lower().endswith(".gz") else name
            return [(inner, gzip.GzipFile(fileobj=io.BytesIO(data)).read(most))]
        if name.lower().endswith(".zip"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            files = [one for one in archive.infolist() if not _is_litter(one)]
            _check_members(name, files)
            return [
                (PurePath(one.filename).name, archive.open(one).read(min(one.file_size + 1, most)))
                for one in files
            ]
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise DamagedError(f"{name} cannot be unpacked: {error}.") from None
    return [(name, data)]


def _check_members(name: str, files: list[zipfile.ZipInfo]) -> None:
    if not files:
        raise InvalidError(f"{name} holds no files.")
    if files[1:] and sum(one.file_size for one in files) > limits.MAX_TABLE_BYTES:
        raise TooLargeError(f"{name} holds too much to read at once. Unpack it, and import each.")
    if any(one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in files):
        # Python expands bzip2 and LZMA without a bound, whatever size is asked for.
        raise UnsupportedError(f"{name} has an unusual compression. Unpack it first.")


def parse(name: str, data: bytes) -> tuple[Format, list[Annotation]]:
    """Return a file's format, and its shapes in that format's own coordinates."""
    text = read_text(data, name).lstrip()
    if not text:
        raise InvalidError(f"{name} is empty.")
    if text[0] == "<":
        return _parse_xml(name, text)
    if text[0] in "{[" and not name.lower().endswith((".csv", ".tsv")):
        return "qupath", qupath.read(text, name)
    if name.lower().endswith(("json", ".xml", ".ndpa")):
        raise UnsupportedError(f"{name} is neither QuPath GeoJSON nor {_XML_FORMATS}.")
    return "table", spreadsheet.read(data, name)


def _parse_xml(name: str, text: str) -> tuple[Format, list[Annotation]]:
    try:
        root = fromstring(text)
    except DefusedXmlException:
        raise UnsupportedError(f"{name} declares XML entities, which are refused.") from None
    except (ParseError, ValueError) as error:
        raise DamagedError(f"{name} is not valid XML: {error}.") from None
    match root.tag:
        case "Annotations":
            return "imagescope", imagescope.read(root, name)
        case "ASAP_Annotations":
            return "asap", asap.read(root, name)
        case "annotations" if all(child.tag == "ndpviewstate" for child in root):
            return "ndpa", ndpa.read(root, name)
    raise UnsupportedError(f"{name} is not {_XML_FORMATS}: it starts with <{root.tag[:40]}>.")


def _is_litter(member: zipfile.ZipInfo) -> bool:
    return member.is_dir() or PurePath(member.filename).name.startswith(".")
