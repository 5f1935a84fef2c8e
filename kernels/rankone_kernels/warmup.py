"""Compiles every kernel, or loads it from the cache, by answering small queries of each kind."""

from rankone_kernels.cache import cache_folder

__all__ = ["cache_folder", "is_compiled", "warm_up"]


def is_compiled() -> bool:
    """Whether `warm_up` will take about a second, and not about a minute."""
    return (cache_folder() / "complete").exists()


def warm_up() -> None:
    # Imported here so that a server can ask `is_compiled` and start listening first.
    from rankone_kernels.exercises import exercise_grids, exercise_networks

    exercise_grids()
    exercise_networks()
    (cache_folder() / "complete").touch()
