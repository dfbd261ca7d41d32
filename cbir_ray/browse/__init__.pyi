from . import pictures as pictures
from . import slides as slides
