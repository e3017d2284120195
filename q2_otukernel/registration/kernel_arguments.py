"""The arguments that every action with a string kernel shares."""

from qiime2.plugin import Bool, Choices, Int, Range, Str

from q2_otukernel.core.kernels.description import (
    DEFAULT_K,
    KERNELS,
    LONGEST_K,
    MOST_GAPS,
    MOST_MISMATCHES,
    STRING_KERNELS,
)
from q2_otukernel.core.kernels.transforms import TRANSFORMS
from q2_otukernel.registration.common import Arguments

_KERNEL_HELP = (
    "How sequences are compared. 'spectrum' counts the k-mers that they share, "
    "'mismatch' also counts k-mers that nearly match, and 'gappy-pair' counts shared "
    "pairs of k-mers with a gap between them."
)
_K_HELP = ", ".join(
    f"{DEFAULT_K[name]} for {name} (at most {LONGEST_K[name]})" for name in STRING_KERNELS
)

WORD_LENGTH = Int % Range(1, max(LONGEST_K.values()), inclusive_end=True)

STRING_KERNEL: Arguments = {"kernel": (Str % Choices(STRING_KERNELS), _KERNEL_HELP)}
KERNEL: Arguments = {
    "kernel": (
        Str % Choices(KERNELS),
        f"{_KERNEL_HELP} 'identity' treats all features as unrelated.",
    )
}
K: Arguments = {
    "k": (
        WORD_LENGTH,
        f"Word length. Longer words tell closer relatives apart. By default {_K_HELP}.",
    )
}
MISMATCHES: Arguments = {
    "mismatches": (
        Int % Range(0, MOST_MISMATCHES, inclusive_end=True),
        "For the mismatch kernel: mismatches in a word, fewer than k. By default 1.",
    )
}
GAPS: Arguments = {
    "gaps": (
        Int % Range(0, MOST_GAPS, inclusive_end=True),
        "For the gappy-pair kernel: the longest gap between two words. By default 1.",
    )
}
NORMALIZE: Arguments = {
    "normalize": (
        Bool,
        "Scale each sequence's similarity with itself to 1, so that long sequences "
        "count no more than short ones.",
    )
}
TRANSFORM: Arguments = {
    "transform": (
        Str % Choices(TRANSFORMS),
        "What is compared: counts ('none'), proportions ('relative'), their square roots "
        "('hellinger'), log(1 + count) ('log1p'), the same centred in each sample "
        "('clr'), or 'presence'.",
    )
}
SAMPLING_DEPTH: Arguments = {
    "sampling_depth": (
        Int % Range(0, None),
        "Rarefy each sample to this many reads, and drop those with fewer; 0 keeps every "
        "read. Every transform but 'relative' mistakes depth for biology: log1p, clr "
        "and presence require this, and none and hellinger warn without it.",
    )
}
