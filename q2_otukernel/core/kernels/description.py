"""Which string kernel is meant: its name and parameters."""

from dataclasses import dataclass

from q2_otukernel.core.errors import InputError, some

STRING_KERNELS = ("spectrum", "mismatch", "gappy-pair")
KERNELS = (*STRING_KERNELS, "identity")

DEFAULT_K = {"spectrum": 30, "mismatch": 7, "gappy-pair": 15, "identity": 0}
# A word, or a pair of them, fits in 62 bits; a Hamming distance indexes 16 weights.
LONGEST_K = {"spectrum": 31, "mismatch": 15, "gappy-pair": 15, "identity": 0}
MOST_MISMATCHES = 5
MOST_GAPS = 30


@dataclass(frozen=True)
class Kernel:
    """A valid kernel. A parameter that it does not use is 0.

    ``identity`` makes each feature similar only to itself.
    """

    name: str
    k: int = 0
    mismatches: int = 0
    gaps: int = 0
    normalize: bool = True

    def __post_init__(self) -> None:
        if self.name not in KERNELS:
            raise InputError(f"Choose a kernel among {some(KERNELS)}, not {self.name!r}.")
        self._require("k", int(self.name != "identity"), LONGEST_K[self.name])
        most = min(MOST_MISMATCHES, self.k - 1) if self.name == "mismatch" else 0
        self._require("mismatches", 0, most)
        self._require("gaps", 0, MOST_GAPS if self.name == "gappy-pair" else 0)

    def _require(self, parameter: str, least: int, most: int) -> None:
        value = getattr(self, parameter)
        if not (isinstance(value, int) and least <= value <= most):
            at = f" with k={self.k}" if parameter == "mismatches" else ""
            raise InputError(
                f"Set {parameter} to a whole number from {least} to {most} for the "
                f"{self.name} kernel{at}, not {value!r}."
            )

    def __str__(self) -> str:
        parts = {
            "identity": [],
            "spectrum": [f"k={self.k}"],
            "mismatch": [f"k={self.k}", f"m={self.mismatches}"],
            "gappy-pair": [f"k={self.k}", f"g={self.gaps}"],
        }[self.name]
        if not parts:
            return self.name
        return f"{self.name}({', '.join(parts + ['unnormalised'] * (not self.normalize))})"


def paper_grid() -> list[Kernel]:
    """Return the 159 kernels that Ish-Horowicz and Filippi search."""
    lengths, steps = range(2, 16), range(1, 6)
    return [
        *(Kernel("spectrum", k) for k in range(2, 31)),
        *(Kernel("mismatch", k, mismatches=m) for k in lengths for m in steps if m < k),
        *(Kernel("gappy-pair", k, gaps=g) for k in lengths for g in steps),
    ]
