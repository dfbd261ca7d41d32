"""The stated limits. Each is above what users really bring, and input past one is refused."""

MAX_BODY_BYTES = 64 * 2**20
"""One HTTP request. A 24-megapixel camera PNG in base64 fits."""

MAX_UPLOAD_PIXELS = 64_000_000
"""A query image once decoded, which is checked from its header."""

MAX_IMAGE_PIXELS = 250_000_000
"""What a file may force us to decode at once: a plain image, or one tile or strip of a TIFF."""

MAX_CROP_PIXELS = 8192 * 8192
"""The pixels that one crop returns."""

MAX_REGION_SIDE = 200_000
"""The longer side of a query region, in level-0 pixels: 5 cm at 40×."""

MAX_TOP = 1000
"""Hits on one page."""

MAX_LABELS_PER_CALL = 2000
MAX_LABELS_PER_SESSION = 20_000

MAX_OPEN_JOBS = 32
"""Jobs that are waiting or running."""

MAX_DECODE_SECONDS = 120
"""Opening a slide, or decoding one tile or plain image, while indexing. Past it, it has hung."""

MAX_TABLE_BYTES = 256 * 2**20
"""A manifest or a table of labels: some millions of rows."""

MAX_EXAMPLES = 50
"""The regions or images that one query starts from."""
