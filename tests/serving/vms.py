"""A small Hamamatsu VMS slide that OpenSlide reads."""

import cv2

from tests.slides.files import tissue

VMS_IMAGES = {"a.jpg": 256, "tile two.jpg": 256, "a_map.jpg": 64, "a_macro.jpg": 64}
_TEXT = """[Virtual Microscope Specimen]
NoLayers=1
NoJpegColumns=2
NoJpegRows=1
ImageFile=a.jpg
ImageFile(1,0)=tile two.jpg
MapFile=a_map.jpg
OptimisationFile=lost.opt
MacroImage=a_macro.jpg
"""


def write_vms(path):
    path.parent.mkdir()
    for name, side in VMS_IMAGES.items():
        cv2.imwrite(str(path.parent / name), tissue(side, side), [cv2.IMWRITE_JPEG_RST_INTERVAL, 4])
    path.write_text(_TEXT, newline="\r\n")
    return path
