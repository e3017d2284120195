"""Say why a clustering left nearly every feature in an OTU of its own."""

import numpy as np

from q2_otukernel.common.notes import warn
from q2_otukernel.core.clustering.settings import Clustering
from q2_otukernel.core.neighbors.graph import Distance
from q2_otukernel.core.sequences.encoding import Sequences

_FEWEST_FEATURES, _NEARLY_ALL = 50, 0.9
# Even reads with one error in eight are this near to others of their organism.
_WIDER_CUTOFF = 0.25
# The letters of the sample that is searched that far, in a fraction of a second.
_SAMPLE_LETTERS, _MOST_SAMPLED = 200_000, 400


def warn_if_alone(
    clustering: Clustering, reads: np.ndarray, cutoff: float, sequences: Sequences | None
) -> None:
    alone = np.bincount(clustering.labels)[clustering.labels] == 1
    if len(alone) < _FEWEST_FEATURES or alone.mean() < _NEARLY_ALL or not cutoff:
        return
    note = (
        f"{alone.sum():,} of {len(alone):,} features are alone in their OTUs, for want of "
        f"others within the cutoff of {cutoff:g}."
    )
    if np.mean(reads == 1) <= 0.5:
        note += " They may be OTUs already, or reads with many errors."
        warn(note, minor=True)
        return
    note += f" {np.mean(reads == 1):.0%} were read only once."
    if sequences is not None and cutoff < _WIDER_CUTOFF:
        note += f" {_nearest_in_a_sample(sequences)}"
    note += (
        " Reads with many errors, such as raw nanopore reads, differ by twice their error "
        "rate even within one organism. Correct or denoise them first, or raise the cutoff "
        "above that distance."
    )
    warn(note)


def _nearest_in_a_sample(sequences: Sequences) -> str:
    from q2_otukernel.core.neighbors.search import close_pairs

    size = np.clip(_SAMPLE_LETTERS // np.median(sequences.lengths), 2, _MOST_SAMPLED)
    rows = np.unique(np.linspace(0, len(sequences) - 1, int(size)).astype(np.int64))
    sample, distance = sequences.take(rows).degapped(), Distance()
    *ends, distances = close_pairs(sample, _WIDER_CUTOFF, distance).pairs()
    nearest = np.full(len(sample), np.inf)
    for end in ends:
        np.minimum.at(nearest, end, distances)
    typical = np.quantile(nearest, 0.5, method="lower")
    shown = f"{typical:.2f}" if typical <= _WIDER_CUTOFF else f"over {_WIDER_CUTOFF}"
    return (
        f"Among {len(sample):,} of them, the distance to the nearest is typically {shown}."
    )
