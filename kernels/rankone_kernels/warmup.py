"""Compiles every kernel, or loads it from the cache, by answering small queries of each kind."""

import hashlib
import os
import sys
from importlib.metadata import version
from pathlib import Path

from llvmlite import binding

from rankone_kernels.cache import cache_folder

__all__ = ["cache_folder", "is_compiled", "warm_up"]


def _marker() -> Path:
    """Named for all else that makes Numba compile afresh: the processor and the installation."""
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    chosen = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    installed = __file__, Path(__file__).stat().st_mtime, sys.version_info[:2], version("numba")
    digest = hashlib.sha256(repr((processor, chosen, installed)).encode()).hexdigest()
    return cache_folder() / f"complete-{digest[:16]}"


def is_compiled() -> bool:
    """Whether `warm_up` will take about a second, and not about a minute."""
    return _marker().exists()


def warm_up() -> None:
    # Imported here so that a server can ask `is_compiled` and start listening first.
    from rankone_kernels.exercises import exercise_grids, exercise_networks

    exercise_grids()
    exercise_networks()
    _marker().touch()
