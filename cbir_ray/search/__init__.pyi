from . import similar as similar
