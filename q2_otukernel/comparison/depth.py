"""Leave out the samples that are too shallow to compare, and say so in the result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from qiime2 import Metadata

from q2_otukernel.common.depth import deep_samples, too_shallow, warn_dropped
from q2_otukernel.comparison.hypothesis import Hypothesis, chosen_samples, hypothesis_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, quoted


def deep_hypothesis(
    table: Counts, metadata: Metadata, arguments: Mapping[str, Any]
) -> Hypothesis:
    """Only samples that have every value count in what is too shallow."""
    study = chosen_samples(metadata, table.sample_ids, arguments)
    table, values = table.take_samples(study.rows), study.values
    deep, needed = deep_samples(table, arguments["sampling_depth"])
    left_out = {too_shallow(needed): values.index[~deep].tolist()}
    kept = values[deep]
    if not study.numeric:
        alone = ~kept.duplicated(keep=False)
        left_out["being the last of their group"] = kept.index[alone].tolist()
        kept = kept[~alone]
    if kept.nunique() < 2:
        lost = values[~values.isin(kept)]
        raise InputError(
            f"Set sampling_depth below {needed:,}: too few samples have that many reads "
            f"where {values.name!r} is {quoted(lost.unique())}. Those have at most "
            f"{table.sample_totals[~values.isin(kept)].max():,.0f}."
        )
    left_out = {reason: ids for reason, ids in left_out.items() if ids}
    for reason, ids in left_out.items():
        warn_dropped(ids, len(values), reason)
    hypothesis = hypothesis_of(metadata, study, arguments, left_out)
    pairs = zip(values.tolist(), table.sample_totals.tolist(), strict=True)
    depths = dict(zip(values.index, pairs, strict=True))
    return replace(hypothesis, setup=replace(hypothesis.setup, depths=depths))
