"""The cores and the memory that this process may use. A container or a SLURM job has less than its host."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil


def usable_cores(root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups(root, "cpu"):
        share = _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if share:
            limits.append(math.ceil(share[0] / share[1]))
    return min(*limits, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or limits[0])


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes, for all the processes of a job on this host."""
    limits = [psutil.virtual_memory().total]
    for group in _control_groups(root, "memory"):
        limits += _numbers(group, "memory.max") or _numbers(group, "memory.limit_in_bytes")
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    return min(*limits, megabytes * 2**20 or limits[0])


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's Linux control groups, of version 1 or 2, and their parents, whose limits also bind."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(",") or not controllers:
            mount, own = root / "sys/fs/cgroup" / (controllers and controller), Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Empty if there is no limit, which is a missing file, "max" or -1."""
    try:
        words = [word for name in files for word in (group / name).read_text().split()]
    except OSError:
        return []
    return list(map(int, words)) if all(map(str.isdigit, words)) else []


def _slurm(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0
