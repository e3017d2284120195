"""What classify did to reads, as the columns of its result record it."""

from collections.abc import Iterator

import pandas as pd

from q2_otukernel.core.errors import quoted

CLIPPED, MATE_GAP = "Clipped bases", "Gap between mates"


def changes(calls: pd.DataFrame) -> Iterator[tuple[str, pd.Index]]:
    """Yield a sentence on each kind of change, and the reads that it is about.

    Cells may be text. Another classifier's table lacks the columns, and yields nothing.
    """
    own = calls.reindex(columns=["Strand", CLIPPED, MATE_GAP])
    clipped, joined = (
        pd.to_numeric(own[column], "coerce").abs() > 0 for column in (CLIPPED, MATE_GAP)
    )
    for column, marked, how in (
        ("Strand", own["Strand"] == "reverse", "from their reverse complements"),
        (
            CLIPPED,
            clipped,
            "after clipping a primer, an adapter or an end that fits no reference",
        ),
        (MATE_GAP, joined, "in two parts, like mates joined without Ns or a long deletion"),
    ):
        if len(ids := calls.index[marked]):
            yield (
                f"{len(ids):,} of {len(calls):,} sequences were named {how}, as the "
                f"{column} column records: {quoted(ids)}.",
                ids,
            )
