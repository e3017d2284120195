"""The kinds of processor that loops are compiled for ahead of time."""

from typing import NamedTuple


class Processor(NamedTuple):
    """LLVM's name for a processor, and its features, as in ``+avx2,-avx512f``."""

    name: str
    features: str

    def runs(self, other: "Processor") -> bool:
        """Tell whether this has every instruction that code for ``other`` may use."""
        return set(other.features.split(",")) <= {"", *self.features.split(",")}


# The levels of the x86-64 psABI, and then what Ice Lake and Zen 4 both add.
_V2 = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
_V3 = _V2 + ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
_V4 = _V3 + ",+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
_V4_MORE = _V4 + ",+avx512bitalg,+avx512vbmi,+avx512vbmi2,+avx512vnni,+avx512vpopcntdq"


def family(triple: str) -> list[Processor]:
    """List the kinds in the family of an LLVM target triple, the fastest first."""
    if not triple.startswith("x86_64"):
        return [Processor("generic", "")]
    return [
        Processor("x86-64-v4", _V4_MORE),
        Processor("x86-64-v4", _V4),
        Processor("x86-64-v3", _V3),
        Processor("x86-64-v2", _V2),
    ]
