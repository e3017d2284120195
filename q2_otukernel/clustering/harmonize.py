"""The common footing by itself, for other plugins to build on."""

from q2_otukernel.common.inputs import on_one_footing
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads


def harmonize_features(
    table: Counts, sequences: Sequences, threads: int = 1
) -> (Counts, Sequences):  # type: ignore[syntax]
    with use_threads(threads):
        footing = on_one_footing(table, sequences)
    return footing.table, footing.sequences
