"""Ids: arrays of ``str`` objects, kept exactly as typed."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from q2_otukernel.core.errors import InputError, quoted


def as_ids(ids: Iterable[str]) -> np.ndarray:
    """Make an id array. A fixed-width dtype would pad every id to the longest."""
    return np.fromiter(ids, dtype=object)


def id_order(ids: np.ndarray) -> np.ndarray:
    """Return the positions that sort the ids: the order that every method works in."""
    return np.array(sorted(range(len(ids)), key=ids.tolist().__getitem__), np.int64)


def require_unique(ids: np.ndarray, where: str) -> None:
    """Refuse repeated ids."""
    if len(set(ids.tolist())) < len(ids):
        repeated = [id_ for id_, count in Counter(ids).items() if count > 1]
        raise InputError(
            f"Give each entry of {where} its own id. Repeated: {quoted(repeated)}."
        )


def locate(wanted: np.ndarray, known: np.ndarray, remedy: str) -> np.ndarray:
    """Return each wanted id's position among the known ones, or name those missing."""
    position = dict(zip(known.tolist(), range(len(known)), strict=True))
    found = np.array([position.get(id_, -1) for id_ in wanted.tolist()], np.int64)
    if (found < 0).any():
        missing = wanted[found < 0]
        raise InputError(
            f"{remedy} Missing for {len(missing):,} of {len(wanted):,}: {quoted(missing)}."
        )
    return found
