"""The memory and the cores that this process may use, inside a container or not."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rankone.errors import InvalidInput

_INHERITED_LIMIT = re.compile(r"^hierarchical_memory_limit (\d+)$", re.MULTILINE)


def size(text: str) -> int:
    """Bytes from "1000", "2e9", "500MB" or "4GiB". As in Kubernetes, "4G" and "4Gi" differ."""
    match = re.fullmatch(r"([\d.e+]+) *(?:([kmgt])(i?))?b?", text.strip().lower())
    if match:
        number, prefix, binary = match.groups()
        unit = (1024 if binary else 1000) ** ("kmgt".index(prefix) + 1) if prefix else 1
        with suppress(ValueError, OverflowError):
            if (nbytes := int(float(number) * unit)) > 0:
                return nbytes
    raise InvalidInput(f"{text!r} is not a size such as 500MB or 4GiB")


def memory_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or the tightest cgroup limit above this process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _cgroups(root, "memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
        # In version 1 only this shows the limit of a parent that the container cannot see.
        limits += map(int, _INHERITED_LIMIT.findall(_text(group / "memory.stat")))
    return min(limits)


def cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or its cgroup's CPU quota rounded up."""
    pinned = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if pinned else os.cpu_count() or 1]
    for group in _cgroups(root, "cpu"):
        match _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and its ancestors, in versions 1 and 2."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = Path(path.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in these files. No limit is written "max" or "-1", and so gives none."""
    return [int(word) for file in files for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
