"""Small generated slides in the layouts that scanners write."""

import struct

import cv2
import numpy as np
import tifffile
from imagecodecs import jpeg2k_encode
from PIL import Image
from pydicom import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, VLWholeSlideMicroscopyImageStorage, generate_uid

from cbir_ray.slides import encode_image, open_slide

LABEL = np.full((700, 700, 3), (0, 255, 0), np.uint8)
APERIO = "Aperio Image Library v12\nslide|MPP = 0.5"
PINK, PURPLE = (230, 150, 190), (90, 40, 130)


def tissue(width=640, height=512, seed=0, ground=PINK, nuclei=PURPLE):
    """Nuclei on a grainy ground, with no symmetry."""
    rng = np.random.default_rng(seed)
    pixels = np.full((height, width, 3), ground, np.uint8)
    for x, y in rng.integers((width, height), size=(width * height // 500, 2)).tolist():
        cv2.circle(pixels, (x, y), int(rng.integers(3, 8)), nuclei, -1)
    return cv2.GaussianBlur(pixels, (0, 0), 1.2)


def reduced(pixels, factor):
    height, width = pixels.shape[:2]
    return cv2.resize(pixels, (width // factor, height // factor), interpolation=cv2.INTER_AREA)


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def whole(path):
    with open_slide(path) as slide:
        return slide.read(slide.bounds)


def ycbcr(pixels):
    return np.asarray(Image.fromarray(pixels).convert("YCbCr"))


def jpeg_2000_422(pixels):
    """A codestream of YCbCr at 4:2:2, as Aperio's scanners write and imagecodecs cannot.

    With one resolution, each component is one packet, so three grey images can be joined.
    """
    luma, blue, red = ycbcr(pixels).transpose(2, 0, 1)
    options = {"codecformat": "j2k", "resolutions": 1, "reversible": True}
    streams = [
        jpeg2k_encode(plane.copy(), **options) for plane in (luma, blue[:, ::2], red[:, ::2])
    ]
    packets = b"".join(one[one.index(b"\xff\x90") + 14 : -2] for one in streams)
    first = streams[0]
    size = (
        first[:4] + struct.pack(">H", 47) + first[6:40] + bytes([0, 3, 7, 1, 1, 7, 2, 1, 7, 2, 1])
    )
    tile_part = struct.pack(">HHHIBBH", 0xFF90, 10, 0, 14 + len(packets), 0, 1, 0xFF93)
    return size + first[45 : first.index(b"\xff\x90")] + tile_part + packets + b"\xff\xd9"


def tiles_of(pixels, encode):
    height, width = pixels.shape[:2]
    padded = np.pad(pixels, ((0, 127), (0, 127), (0, 0)), "edge")
    corners = [(y, x) for y in range(0, height, 128) for x in range(0, width, 128)]
    return [encode(padded[y : y + 128, x : x + 128].copy()) for y, x in corners]


def write_tiles(path, pixels, encode, compression, photometric, description=APERIO):
    """A TIFF of tiles as `encode` makes them, under whatever tags the caller chooses."""
    options = {"shape": pixels.shape, "dtype": "u1", "tile": (128, 128), "metadata": None}
    tiles = iter(tiles_of(pixels, encode))
    tifffile.imwrite(path, tiles, compression="zlib", description=description, **options)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(compression)
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite(photometric)
    return path


def empty_tile(path, index, page=0):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tag = tiff.pages[page].tags["TileByteCounts"]
        tag.overwrite([0 if number == index else size for number, size in enumerate(tag.value)])


def write_ndpi(path, pixels, offset_nm):
    """A Hamamatsu file at 0.5 µm/px, whose centre lies `offset_nm` from that of the glass."""
    jpeg = encode_image(pixels, "jpeg")
    height, width = pixels.shape[:2]
    resolution, start = 12, 20
    short, long, rational, signed, real = 3, 4, 5, 9, 11
    tags = [
        *[(256, long, width), (257, long, height), (273, long, start), (279, long, len(jpeg))],
        *[(282, rational, resolution), (283, rational, resolution), (296, short, 3)],
        *[(65420, long, 1), (65421, real, 20.0), (65422, signed, offset_nm[0])],
        *[(65423, signed, offset_nm[1]), (65424, signed, 0)],
    ]
    entries = b"".join(
        struct.pack("<HHIf" if kind == real else "<HHIi", tag, kind, 1, value)
        for tag, kind, value in tags
    )
    # Offsets have 64 bits, and the upper half of each value follows the directory.
    directory = struct.pack("<H", len(tags)) + entries + bytes(8 + 4 * len(tags))
    path.write_bytes(b"II*\0" + struct.pack("<QII", start + len(jpeg), 20000, 1) + jpeg + directory)
    return path


def write_svs(path, pixels, mpp="0.5", factors=(4,), compression="jpeg", **options):
    """A pyramid with a thumbnail, and a label that is larger than the slide."""
    header = "Aperio Image Library v12\n"
    described = f"{header}slide|Patient = Secret" + (f"|MPP = {mpp}" if mpp else "|AppMag = 20")
    tiled = {"tile": (128, 128), "compression": compression, "metadata": None, **options}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, description=described, **tiled)
        tiff.write(reduced(pixels, 8), description=header, metadata=None)
        for factor in factors:
            tiff.write(reduced(pixels, factor), description=header, **tiled)
        tiff.write(LABEL, description=f"{header}label 700x700", subfiletype=1, metadata=None)
    return path


def spoil_tile(path, index, page=0):
    with tifffile.TiffFile(path) as tiff:
        offset, count = tiff.pages[page].dataoffsets[index], tiff.pages[page].databytecounts[index]
    with path.open("r+b") as file:
        file.seek(offset + count // 2)
        file.write(bytes(count - count // 2))


def write_scn(path, pixels, offset, canvas):
    """A Leica file at 0.5 µm/px, whose scanned area lies at `offset` on the glass."""
    height, width = pixels.shape[:2]
    description = f"""<?xml version="1.0"?>
    <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{canvas[0] * 500}" sizeY="{canvas[1] * 500}"><barcode>c2VjcmV0</barcode>
    <image><creationDate>2020-01-01T00:00:00Z</creationDate><device model="m" version="1"/>
    <pixels sizeX="{width}" sizeY="{height}">
    <dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
    <view sizeX="{width * 500}" sizeY="{height * 500}"
     offsetX="{offset[0] * 500}" offsetY="{offset[1] * 500}"/>
    <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
    <illuminationSettings><numericalAperture>0.4</numericalAperture>
    <illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings>
    </image></collection></scn>"""
    scale = {"resolution": (20000, 20000), "resolutionunit": "centimeter"}
    tiled = {"tile": (128, 128), "compression": "jpeg", "metadata": None}
    tifffile.imwrite(path, pixels, description=description, **scale, **tiled)
    return path


def write_mrxs(path, tiles, grid=(6, 6)):
    """A MIRAX slide at 0.25 µm/px of 128 px tiles by (column, row). The rest is not scanned."""
    folder = path.with_suffix("")
    folder.mkdir()
    path.write_bytes(encode_image(LABEL, "jpeg"))
    (folder / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=1.9\nSLIDE_ID=id\nIMAGENUMBER_X={grid[0]}\n"
        f"IMAGENUMBER_Y={grid[1]}\nOBJECTIVE_MAGNIFICATION=20\nCameraImageDivisionsPerSide=1\n"
        "[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=1\nINDEXFILE=Index.dat\n"
        "HIER_0_NAME=Slide zoom level\nHIER_0_COUNT=1\nHIER_0_VAL_0_SECTION=LEVEL\n"
        "NONHIER_0_NAME=Other\nNONHIER_0_COUNT=1\nNONHIER_0_VAL_0=Other\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[LEVEL]\nOVERLAP_X=0\nOVERLAP_Y=0\nMICROMETER_PER_PIXEL_X=0.25\n"
        "MICROMETER_PER_PIXEL_Y=0.25\nIMAGE_FORMAT=JPEG\nIMAGE_FILL_COLOR_BGR=0\n"
        "DIGITIZER_WIDTH=128\nDIGITIZER_HEIGHT=128\nIMAGE_CONCAT_FACTOR=0\n"
    )
    data = entries = b""
    for (column, row), tile in tiles.items():
        jpeg = encode_image(tile, "jpeg")
        entries += struct.pack("<4i", row * grid[0] + column, len(data), len(jpeg), 0)
        data += jpeg
    (folder / "Data0000.dat").write_bytes(data)
    # Two roots, the list of levels, an empty first page, and the page of tiles.
    pointers = struct.pack("<7i", 15, 15, 19, 0, 27, len(tiles), 0)
    (folder / "Index.dat").write_bytes(b"01.02id" + pointers + entries)
    return path


def write_dicom(folder, pixels, name="slide"):
    """Two levels at 0.5 µm/px and a label, as one series."""
    folder.mkdir(exist_ok=True)
    series = generate_uid()
    images = [("VOLUME", pixels, 1), ("VOLUME", reduced(pixels, 2), 2), ("LABEL", LABEL, 1)]
    for number, (kind, image, factor) in enumerate(images):
        dataset = dicom_instance(series, kind, image, 0.0005 * factor)
        dataset.save_as(folder / f"{name}{number}.dcm", enforce_file_format=True)
    return folder


def dicom_instance(series, kind, image, spacing, encode=lambda tile: encode_image(tile, "jpeg")):
    height, width = image.shape[:2]
    frames = tiles_of(image, encode)
    measures = _dataset(PixelSpacing=[spacing, spacing], SliceThickness=0.001)
    dataset = _dataset(
        SOPClassUID=VLWholeSlideMicroscopyImageStorage,
        SOPInstanceUID=generate_uid(),
        StudyInstanceUID=series,
        SeriesInstanceUID=series,
        FrameOfReferenceUID=series,
        PatientName="Secret",
        ImageType=["ORIGINAL", "PRIMARY", kind, "NONE"],
        DimensionOrganizationType="TILED_FULL",
        TotalPixelMatrixColumns=width,
        TotalPixelMatrixRows=height,
        ImagedVolumeWidth=width * spacing,
        ImagedVolumeHeight=height * spacing,
        ImagedVolumeDepth=1,
        Rows=128,
        Columns=128,
        NumberOfFrames=len(frames),
        SamplesPerPixel=3,
        PhotometricInterpretation="YBR_FULL",
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
        SharedFunctionalGroupsSequence=[_dataset(PixelMeasuresSequence=[measures])],
        OpticalPathSequence=[_dataset(OpticalPathIdentifier="0")],
        PixelData=encapsulate(frames),
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
    return dataset


def _dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset
