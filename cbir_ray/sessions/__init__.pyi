from . import counting as counting
from . import labels as labels
from . import scan as scan
from . import start as start
