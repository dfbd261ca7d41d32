"""Finding the places most like a query."""

import lazy_loader

# The stub beside this file lists the modules with handlers, which are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
