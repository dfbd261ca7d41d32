from . import browsing as browsing
from . import building as building
from . import classifying as classifying
from . import grids as grids
