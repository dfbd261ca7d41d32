from . import removal as removal
from . import tagging as tagging
