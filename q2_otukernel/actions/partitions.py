"""Checks on work that is split into partitions, numbered from 0."""

from typing import Any

from q2_otukernel.core.errors import InputError


def check_partition(partition: int, num_partitions: int) -> None:
    if partition >= num_partitions:
        raise InputError(
            f"Give a partition from 0 to {num_partitions - 1}, not {partition}."
        )


def in_order(parts: Any) -> list[Any]:
    """Sort a job's parts, refusing any that are missing, repeated or of another job.

    A part has ``partition``, ``num_partitions`` and a ``fingerprint`` of its job.
    """
    if len({(part.num_partitions, part.fingerprint) for part in parts}) != 1:
        raise InputError(
            "Give the parts of one job: these were not made from the same inputs, "
            "parameters and number of partitions."
        )
    ordered = sorted(parts, key=lambda part: part.partition)
    numbers, count = [part.partition for part in ordered], ordered[0].num_partitions
    if numbers != list(range(count)):
        raise InputError(
            f"Give each of the partitions 0 to {count - 1} once. Given: {numbers}."
        )
    return ordered
