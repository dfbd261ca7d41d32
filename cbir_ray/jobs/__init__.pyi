from . import handlers as handlers
