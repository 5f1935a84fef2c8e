"""Where compiled kernels are kept."""

import hashlib
import os
from functools import cache
from pathlib import Path


@cache
def cache_folder() -> Path:
    """A folder named for every kernel source, since Numba misses edits to a callee's file."""
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("RANKONE_CACHE_DIR") or Path.home() / ".cache" / "rankone"
    return Path(root) / digest.hexdigest()[:16]
