from . import removal as removal
