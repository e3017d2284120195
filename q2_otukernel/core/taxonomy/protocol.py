"""The settings of a cross-validation of classifiers."""

from dataclasses import dataclass

from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.sequences.encoding import BASES

LEAVE_OUT = ("sequences", "taxa")
LOWEST = "lowest"  # the rank of each lineage's last name, whatever its depth
TALLIES = ["known", "right", "wrong", "unnamed", "novel", "over_classified"]


@dataclass(frozen=True)
class Protocol:
    folds: int
    leave_out: str
    fragment_length: int | None
    forward_primer: str | None
    reverse_primer: str | None
    primer_mismatches: int
    confidence: float
    novel_share: float
    priors: str
    components: int
    seed: int

    def __post_init__(self) -> None:
        if (self.forward_primer is None) != (self.reverse_primer is None):
            raise InputError("Give both primers, or neither.")
        if self.primers and self.fragment_length:
            raise InputError(
                "Give either a fragment length or a pair of primers, not both."
            )
        for primer in self.primers:
            if not primer or primer.translate(None, BASES):
                raise InputError(
                    f"Write primers in IUPAC letters only, not {quoted([primer.decode()])}."
                )

    @property
    def primers(self) -> list[bytes]:
        """The primers in plain letters; inosine pairs with any base."""
        plain = str.maketrans("UI", "TN", " ")
        given = (
            each for each in (self.forward_primer, self.reverse_primer) if each is not None
        )
        return [each.upper().translate(plain).encode() for each in given]
