"""Which string kernel is meant: the table of kernels, and their parameters."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from q2_otukernel.core.errors import InputError, quoted


class Family(NamedTuple):
    """A row of the table of kernels.

    ``terms`` names, as module:function within this package, the function that takes
    kernels of this family with the sequences, and yields each kernel's terms of Q. It
    is imported at its first use, since it needs numba.
    """

    help: str
    terms: str
    default_k: int = 0
    longest_k: int = 0
    scanned_k: tuple[int, ...] = ()
    parameters: tuple[str, ...] = ()


# A word, or a pair of them, fits in 62 bits; a Hamming distance indexes 16 weights.
STRING_KERNELS = {
    "spectrum": Family(
        "counts the k-mers that they share",
        "spectrum:spectrum_terms",
        default_k=30,
        longest_k=31,
        scanned_k=(2, 4, 6, 8, 10, 15, 20, 30),
    ),
    "mismatch": Family(
        "also counts k-mers that nearly match",
        "mismatch:mismatch_terms",
        default_k=7,
        longest_k=15,
        scanned_k=(4, 6, 8, 10),
        parameters=("mismatches",),
    ),
    "gappy-pair": Family(
        "counts shared pairs of k-mers with a gap between them",
        "spectrum:gappy_pair_terms",
        default_k=15,
        longest_k=15,
        scanned_k=(2, 4, 6, 8, 10, 15),
        parameters=("gaps",),
    ),
}
KERNELS = STRING_KERNELS | {
    "identity": Family("treats all features as unrelated", "spectrum:no_terms")
}


class Parameter(NamedTuple):
    """A parameter that only some kernels have. ``symbol`` is the paper's letter."""

    symbol: str
    default: int
    most: int
    help: str


def _parameter(symbol: str, default: int, most: int, help: str) -> Any:
    return field(default=0, metadata={"row": Parameter(symbol, default, most, help)})


@dataclass(frozen=True)
class Kernel:
    """A valid kernel. A parameter that it does not use is 0."""

    name: str
    k: int = 0
    mismatches: int = _parameter(
        "m", 1, 5, "For the mismatch kernel: mismatches in a word, fewer than k."
    )
    gaps: int = _parameter(
        "g", 1, 30, "For the gappy-pair kernel: the longest gap between two words."
    )
    normalize: bool = True

    def __post_init__(self) -> None:
        if self.name not in KERNELS:
            raise InputError(f"Choose a kernel among {quoted(KERNELS)}, not {self.name!r}.")
        family = KERNELS[self.name]
        self._require("k", min(family.longest_k, 1), family.longest_k)
        for name, parameter in PARAMETERS.items():
            self._require(name, 0, parameter.most if name in family.parameters else 0)
        if self.mismatches:
            self._require("mismatches", 0, self.k - 1, f" with k={self.k}")

    def _require(self, parameter: str, least: int, most: int, when: str = "") -> None:
        value = getattr(self, parameter)
        if not (isinstance(value, int) and least <= value <= most):
            raise InputError(
                f"Set {parameter} to a whole number from {least} to {most} for the "
                f"{self.name} kernel{when}, not {value!r}."
            )

    def __str__(self) -> str:
        if not self.k:
            return self.name
        parts = [f"k={self.k}"]
        for name in KERNELS[self.name].parameters:
            parts.append(f"{PARAMETERS[name].symbol}={getattr(self, name)}")
        if not self.normalize:
            parts.append("unnormalised")
        return f"{self.name}({', '.join(parts)})"


PARAMETERS: dict[str, Parameter] = {
    each.name: each.metadata["row"] for each in fields(Kernel) if each.metadata
}


def paper_grid() -> list[Kernel]:
    """Return the 159 kernels that Ish-Horowicz and Filippi search."""
    lengths, steps = range(2, 16), range(1, 6)
    return [
        *(Kernel("spectrum", k) for k in range(2, 31)),
        *(Kernel("mismatch", k, mismatches=m) for k in lengths for m in steps if m < k),
        *(Kernel("gappy-pair", k, gaps=g) for k in lengths for g in steps),
    ]
