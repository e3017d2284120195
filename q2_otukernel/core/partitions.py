"""Work that is split into partitions: which part a result is, and of which job."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q2_otukernel.core.errors import InputError, quoted

MOST_PARTITIONS = 1000


@dataclass(frozen=True)
class Part:
    """Part ``partition``, counted from 0, of the job that has this ``fingerprint``.

    ``Part(**dataclasses.asdict(part))`` restores it.
    """

    partition: int
    num_partitions: int
    fingerprint: str

    def __post_init__(self) -> None:
        if self.partition not in range(self.num_partitions):
            raise InputError(
                f"Give a partition from 0 to {self.num_partitions - 1}, "
                f"not {self.partition}."
            )


def fingerprint(*inputs: object) -> str:
    """Hash a job's inputs and settings: bytes, arrays, and values with a full ``repr``."""
    digest = hashlib.sha256()
    for value in inputs:
        if isinstance(value, np.ndarray):
            value = value.tolist() if value.dtype == object else value.tobytes()
        data = value if isinstance(value, bytes) else repr(value).encode()
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()


def part_order(parts: Sequence[Part]) -> list[int]:
    """Return the positions that sort the parts; refuse any that are not one whole job."""
    if len({(part.num_partitions, part.fingerprint) for part in parts}) != 1:
        raise InputError(
            "Give the parts of one job, made from the same inputs and parameters and "
            "with the same num_partitions."
        )
    counts = Counter(part.partition for part in parts)
    if repeated := sorted(number for number, count in counts.items() if count > 1):
        raise InputError(f"Give each partition once. Repeated: {quoted(repeated)}.")
    total = parts[0].num_partitions
    if missing := [number for number in range(total) if number not in counts]:
        raise InputError(f"Give all {total:,} partitions. Missing: {quoted(missing)}.")
    return sorted(range(len(parts)), key=lambda position: parts[position].partition)
