"""Order statistics of more values than one call can select from before Ctrl-C is due."""

from collections.abc import Sequence

import numpy as np

# Past this many values, narrowing them down first is also the faster way.
_AT_ONCE = 2**18
_SAMPLED = 2**15


def ranked(blocks: list[np.ndarray], ranks: Sequence[int]) -> list[float]:
    """Return the values that would stand at ``ranks``, in rising order, after a sort.

    Two pivots from a sample enclose the ranks all but always, and leave few values
    between them (Floyd and Rivest). The result is exact whatever the sample.
    """
    total = sum(map(len, blocks))
    if total <= _AT_ONCE:
        values = np.concatenate(blocks)
        values.partition(ranks)
        return values[list(ranks)].tolist()
    step = total // _SAMPLED + 1
    sample = np.concatenate([block[::step] for block in blocks])
    shares = np.clip([ranks[0] / total - 0.01, ranks[-1] / total + 0.01], 0, 1)
    low, high = np.quantile(sample, shares, method="lower")
    under_low, up_to_low, under_high, up_to_high = (
        sum(np.count_nonzero(compare(block, pivot)) for block in blocks)
        for pivot in (low, high)
        for compare in (np.less, np.less_equal)
    )

    def between(least: float, most: float, start: int, stop: int) -> list[float]:
        """Select among the values strictly within the bounds, which fill these ranks."""
        if not (own := [rank - start for rank in ranks if start <= rank < stop]):
            return []
        return ranked([block[(least < block) & (block < most)] for block in blocks], own)

    return [
        *between(-np.inf, low, 0, under_low),
        *(low for rank in ranks if under_low <= rank < up_to_low),
        *between(low, high, up_to_low, under_high),
        *(high for rank in ranks if max(under_high, up_to_low) <= rank < up_to_high),
        *between(high, np.inf, up_to_high, total),
    ]
