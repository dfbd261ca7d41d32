"""Looking for bytes in other processes' memory."""

import contextlib
import os
import re
from pathlib import Path

import numpy as np


def found_in_memory(pids, texts):
    """Give each of `texts` that is in any of the processes, with the bytes round one place."""
    found = {}
    for pid in pids:
        for region in _writable_regions(pid):
            for text in texts - found.keys():
                if (at := region.find(text)) >= 0:
                    found[text] = region[max(0, at - 40) : at + 60]
    return found


def _writable_regions(pid):
    ended = contextlib.suppress(FileNotFoundError, ProcessLookupError)
    with ended, Path(f"/proc/{pid}/mem").open("rb", 0) as memory:
        for start, end in re.findall(r"(?m)^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text()):
            with contextlib.suppress(OSError, OverflowError):
                data = os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                # Most pages are only reserved.
                pages = np.frombuffer(data, np.uint64).reshape(-1, 512)
                yield pages[pages.any(axis=1)].tobytes()
