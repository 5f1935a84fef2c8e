"""The engine: networks and grids in, exact answers out."""

from rankone_kernels.engine import Engine

__all__ = ["Engine"]
