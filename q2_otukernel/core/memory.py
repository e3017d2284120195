"""How much memory a job may still take."""

import resource
from pathlib import Path

import psutil

from q2_otukernel.core.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Refuse a ``job`` that needs more bytes than are free, before it starts."""
    if needed > (free := available_bytes()):
        raise InputError(
            f"{remedy}, or allow the job more memory: {job} need about "
            f"{needed / 1e9:,.2f} GB, and {free / 1e9:,.2f} GB is free."
        )


def available_bytes() -> int:
    """Return the least of the free memory, and what ulimit and a scheduler leave."""
    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    room += [limit - used.rss for limit in _cgroup_limits()]
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        room.append(address_space - used.vms)
    return max(min(room), 0)


def _cgroup_limits() -> list[int]:
    """Read the limits that Slurm or a container set on this process or a parent group."""
    files = []
    listing = Path("/proc/self/cgroup")
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            leaf = Path(group.lstrip("/"))
            files += [_CGROUPS / controllers / up / name for up in (leaf, *leaf.parents)]
    texts = [file.read_text().strip() for file in files if file.exists()]
    return [int(text) for text in texts if text.isdigit()]
