"""Sequences end to end in one byte array, and the codes that loops read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from q2_otukernel.core.ids import as_ids

# A, C, G and T are 0 to 3, so 3 - code is the complement of a base.
AMBIGUOUS, GAP, PAD = 4, 5, 6
BASES = b"ACGTRYKMBVDHSWN"
GAPS = b"-."

_CODES = bytes.maketrans(BASES + GAPS, bytes([0, 1, 2, 3, *[AMBIGUOUS] * 11, GAP, PAD]))
_COMPLEMENTS = bytes.maketrans(BASES, b"TGCAYRMKVBHDSWN")


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(lengths))


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i is ``letters[offsets[i]:offsets[i + 1]]``, in upper-case IUPAC."""

    ids: np.ndarray
    letters: bytes
    offsets: np.ndarray
    aligned: bool = False

    @classmethod
    def of(
        cls, ids: Iterable[str], texts: Sequence[bytes], aligned: bool = False
    ) -> "Sequences":
        offsets = _offsets(np.fromiter(map(len, texts), np.int64, len(texts)))
        return cls(as_ids(ids), b"".join(texts), offsets, aligned)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def codes(self) -> np.ndarray:
        """The letters as read-only uint8 codes."""
        return np.frombuffer(self.letters.translate(_CODES), np.uint8)

    def texts(self, rows: np.ndarray | slice = slice(None)) -> list[bytes]:
        starts, stops = self.offsets[:-1][rows], self.offsets[1:][rows]
        letters = self.letters
        return [letters[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]

    def take(self, rows: np.ndarray) -> "Sequences":
        """Select sequences by position or by mask."""
        every = np.arange(len(self))
        if np.array_equal(every[rows], every):
            return self
        return self._pieces(self.ids[rows], self.offsets[:-1][rows], self.lengths[rows])

    def without_ends(self, ends: np.ndarray) -> "Sequences":
        """Take so many bases off each start and end. In an alignment they become gaps."""
        if not ends.any():
            return self
        if not self.aligned:
            lengths = (self.lengths - ends.sum(axis=1)).clip(0)
            return self._pieces(self.ids, self.offsets[:-1] + ends[:, 0], lengths)
        rows = np.frombuffer(self.letters, np.uint8).reshape(len(self), -1).copy()
        codes = self.codes.reshape(rows.shape)
        for row in np.flatnonzero(ends.any(axis=1)):
            bases, (start, end) = np.flatnonzero(codes[row] < GAP), ends[row]
            rows[row, bases[:start]] = rows[row, bases[len(bases) - end :]] = ord("-")
        return replace(self, letters=rows.tobytes())

    def _pieces(
        self, ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray
    ) -> "Sequences":
        from q2_otukernel.core.sequences.gather import gathered

        letters = gathered(self.letters, starts, lengths)
        return Sequences(ids, letters, _offsets(lengths), self.aligned)

    def degapped(self) -> "Sequences":
        if not self.aligned:
            return self
        return Sequences.of(self.ids, [text.translate(None, GAPS) for text in self.texts()])

    def without_empty_columns(self) -> "Sequences":
        """Drop an alignment's columns of nothing but gaps, which no distance counts."""
        if not self.aligned:
            return self
        filled = self.codes.reshape(len(self), -1).min(axis=0) < GAP
        if filled.all() or not filled.any():
            return self
        rows = np.frombuffer(self.letters, np.uint8).reshape(len(self), -1)[:, filled]
        offsets = np.arange(len(self) + 1) * rows.shape[1]
        return replace(self, letters=rows.tobytes(), offsets=offsets)

    def positions_of(self, new: "Sequences", reads: np.ndarray | None = None) -> np.ndarray:
        """Return where each new sequence is among these, letter for letter, or -1.

        Among equal sequences the one with the same id wins, then the one with the most
        ``reads``, then the first.
        """
        texts = self.texts()
        ranked = (
            np.arange(len(self)) if reads is None else np.argsort(-reads, kind="stable")
        )
        by_text = {texts[row]: row for row in ranked[::-1].tolist()}
        by_both = {key: row for row, key in enumerate(zip(self.ids, texts, strict=True))}
        keys = zip(new.ids, new.texts(), strict=True)
        found = (by_both.get(key, by_text.get(key[1], -1)) for key in keys)
        return np.fromiter(found, np.int64, len(new))

    def extended(self, new: "Sequences") -> tuple["Sequences", np.ndarray]:
        """Append the new sequences that these lack; say where each new one then is."""
        positions = self.positions_of(new)
        lacking = np.flatnonzero(positions < 0)
        positions[lacking] = len(self) + np.arange(len(lacking))
        ids, texts = [*self.ids, *new.ids[lacking]], self.texts() + new.texts(lacking)
        return Sequences.of(ids, texts, self.aligned), positions

    def reverse_complemented(self, which: np.ndarray | None = None) -> "Sequences":
        """Reverse-complement every sequence, or those where the mask is true."""
        which = np.ones(len(self), bool) if which is None else which
        if not which.any():
            return self
        letters = bytearray(self.letters)
        starts, stops = self.offsets[:-1][which], self.offsets[1:][which]
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            letters[start:stop] = letters[start:stop].translate(_COMPLEMENTS)[::-1]
        return replace(self, letters=bytes(letters))
