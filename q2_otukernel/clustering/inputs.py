"""Checks and id matching for the clustering actions."""

import math
import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from q2_otukernel.common.notes import warn, warn_ignored
from q2_otukernel.core.clustering.assignments import Assignments, taxon_numbers
from q2_otukernel.core.clustering.settings import METHODS, OPTIONS, Settings
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.ids import as_ids, id_order, locate
from q2_otukernel.core.neighbors.graph import (
    DEFAULT_CUTOFF,
    LARGEST_CUTOFF,
    ROUNDING,
    Distance,
    Neighbors,
)
from q2_otukernel.core.sequences.encoding import GAP, Sequences
from q2_otukernel.core.sequences.footing import Footing
from q2_otukernel.core.taxonomy.lineages import Lineages

# The index costs half a kilobyte a short read, and the sieve's time grows as the square.
MOST_SEQUENCES = 10_000_000
# Its table takes 24 bytes for each pair of letters: 0.6 GB a thread.
LONGEST_FOR_NEEDLEMAN = 5_000
# Class, as in mothur's cluster.split.
DEFAULT_SPLIT_LEVEL = 3
# Distances come in steps of one difference. Finer ones than this may be skipped by chance.
_LEAST_STEP = 0.008
# If so many pairs lie in the last step of a file's distances, more lay in the next.
_MANY_PAIRS = 10

_SIZE, _SWARM_SIZE = re.compile(r";size=\d+;?$"), re.compile(r"_\d+$")
# What to take off the ids of a table and of its OTUs. Both never lose a ``_12``, which
# would make ASV_1 and ASV_2 one.
_ABUNDANCES = (_SIZE, _SIZE), (_SIZE, _SWARM_SIZE), (_SWARM_SIZE, _SIZE)


def check_cutoff(cutoff: float) -> None:
    """Refuse an identity or a percentage typed for a distance."""
    if 0 <= cutoff <= LARGEST_CUTOFF:
        return
    fraction = cutoff / 100 if cutoff > 1 else cutoff
    meant = min(fraction, 1 - fraction) if 0 <= fraction <= 1 else DEFAULT_CUTOFF
    raise InputError(
        f"Use a cutoff of {round(meant, 10):g} for {100 * (1 - meant):g}% identity. The "
        f"cutoff is a distance from 0 to {LARGEST_CUTOFF}, and {cutoff:g} was given."
    )


def chosen_settings(arguments: Mapping[str, Any]) -> Settings:
    """Take the settings among an action's arguments, and name any that have no effect."""
    names = {field.name for field in fields(Settings)} & arguments.keys()
    settings = Settings(**{name: arguments[name] for name in names})
    check_cutoff(settings.cutoff)
    unused = {
        name: getattr(settings, name)
        for name in OPTIONS
        if name not in METHODS[settings.method].options
        and getattr(settings, name) != getattr(Settings, name)
    }
    warn_ignored(unused, f"the {settings.method} method has no such parameter")
    return settings


def scoring_cutoff(
    cutoff: float | None, assignments: Assignments, neighbors: Neighbors
) -> float:
    """Return the cutoff that was asked for, or else the one that made the OTUs.

    The neighbours' own says only how far a search went, and is no stand-in for it.
    """
    if cutoff is None:
        cutoff = assignments.cutoff
        if cutoff is None:
            raise InputError(
                "Set cutoff to the distance that these OTUs were made at, such as 0.03 for "
                "97% identity. They do not record it, and every score depends on it."
            )
        if neighbors.cutoff is not None and cutoff > neighbors.cutoff:
            raise InputError(
                f"Find the neighbors again at {cutoff:g}, the cutoff of these OTUs. Those "
                f"given hold no pair that is further apart than {neighbors.cutoff:g}."
            )
    check_cutoff(cutoff)
    return cutoff


def recorded(footing: Footing) -> dict[str, object]:
    """Return what the statistics keep of a footing, for the report."""
    return {"footing": footing.record} if footing.record else {}


def require_bases(sequences: Sequences) -> None:
    """Refuse rows of an alignment that would leave their OTUs with no sequence."""
    if not sequences.aligned:
        return
    if (empty := sequences.codes.reshape(len(sequences), -1).min(axis=1) >= GAP).any():
        raise InputError(
            "Remove the features whose aligned sequence is nothing but gaps: "
            f"{quoted(sequences.ids[empty])}."
        )


def chosen_distance(sequences: Sequences, arguments: Mapping[str, Any]) -> Distance:
    """Take the distance that an action's arguments describe, if these can be searched."""
    distance = Distance(**{field.name: arguments[field.name] for field in fields(Distance)})
    require_searchable(sequences, distance)
    if distance.gap_rule == "nogaps" and not distance.count_end_gaps:
        warn_ignored({"count_end_gaps": False}, "gap_rule=nogaps counts no gap anywhere")
    return distance


def require_searchable(sequences: Sequences, distance: Distance) -> None:
    """Refuse too many sequences, and options that do not suit them."""
    if len(sequences) > MOST_SEQUENCES:
        raise InputError(
            f"Denoise the reads, or remove the rarest: at most {MOST_SEQUENCES:,} "
            f"sequences can be clustered, and there are {len(sequences):,}."
        )
    if distance.aligner == "needleman":
        if sequences.aligned:
            raise InputError("Leave aligner at its default: these sequences are aligned.")
        if (long := sequences.lengths > LONGEST_FOR_NEEDLEMAN).any():
            raise InputError(
                f"Use the aligner 'edits' for sequences of over {LONGEST_FOR_NEEDLEMAN:,} "
                f"letters: {quoted(sequences.ids[long])}."
            )
    elif not sequences.aligned and (
        distance.gap_rule != Distance.gap_rule or not distance.count_end_gaps
    ):
        raise InputError(
            "Give aligned sequences or use the aligner 'needleman', to set gap_rule or "
            "count_end_gaps. The edit distance has its own rule for gaps."
        )


def taxon_groups(
    ids: np.ndarray, taxonomy: Lineages | None, split_level: int | None
) -> np.ndarray | None:
    """Number the taxa that features are split by, if they are."""
    if taxonomy is None:
        if split_level is not None:
            raise InputError("Give a taxonomy to split by, or leave out split_level.")
        return None
    return taxon_numbers(
        lineages_of(ids, taxonomy).lineages, split_level or DEFAULT_SPLIT_LEVEL
    )


def lineages_of(ids: np.ndarray, taxonomy: Lineages) -> Lineages:
    return taxonomy.take(locate(ids, taxonomy.ids, "Give a lineage for every feature."))


def positions_among(ids: np.ndarray, neighbors: Neighbors, cutoff: float) -> np.ndarray:
    """Return where each of the neighbours' features is in ``ids``, or -1."""
    if neighbors.cutoff is not None:
        if cutoff > neighbors.cutoff:
            raise InputError(
                f"Use a cutoff of at most {neighbors.cutoff:g}, or find the neighbors "
                f"again at {cutoff:g}: these hold no pair that is further apart."
            )
        locate(ids, neighbors.ids, "Find the neighbors of every feature's sequence.")
    positions = pd.Index(ids).get_indexer(neighbors.ids)
    if len(positions) and (positions < 0).all():
        raise InputError(
            "Give distances between the same features. The distances name "
            f"{quoted(neighbors.ids)}, and none of them is among {quoted(ids)}."
        )
    count = len(positions)
    every_pair = len(neighbors.distances) == count * (count - 1) // 2
    if neighbors.cutoff is None and not (every_pair and np.sum(positions >= 0) == len(ids)):
        _check_reach(neighbors.distances, cutoff)
    return positions


def _check_reach(distances: np.ndarray, cutoff: float) -> None:
    """Refuse imported distances that stop dead below the cutoff; doubt a few that do."""
    largest = float(distances.max(initial=0))
    step = max(float(distances.min(where=distances > 0, initial=largest)), _LEAST_STEP)
    if cutoff - largest <= step + ROUNDING:
        return
    if (last := np.sum(distances > largest - step)) >= _MANY_PAIRS:
        raise InputError(
            f"Use a cutoff of {math.ceil(largest * 1000) / 1000:g}, or import distances "
            f"that reach {cutoff:g}. These seem to have been made with a lower cutoff: "
            f"{last:,} pairs lie within {step:.2g} of {largest:g}, and none beyond it."
        )
    warn(
        f"The imported distances end at {largest:g}, and the cutoff is {cutoff:g}. If "
        "the file was made with a lower cutoff, it lacks close pairs, and the OTUs or "
        "their scores are wrong."
    )


def spelled_like(assignments: Assignments, ids: np.ndarray) -> Assignments:
    """Sort by id, spelling ids as ``ids`` does if only an abundance tells them apart.

    vsearch needs ``;size=12`` after an id and swarm ``_12``, and either may add or drop it.
    The reading that matches most ids is taken, and in a tie that which changes least.
    """
    known, given = set(ids.tolist()), assignments.ids.tolist()
    if not known.issuperset(given) and not known.issubset(given):
        readings = [given]
        for ours, theirs in _ABUNDANCES:
            spellings = {ours.sub("", id_): id_ for id_ in ids}
            respelled = [spellings.get(theirs.sub("", id_), id_) for id_ in given]
            if len(spellings) == len(ids) and len(set(respelled)) == len(given):
                readings.append(respelled)
        best = max(readings, key=lambda each: len(known.intersection(each)))
        # An OTU that is named after a member follows it.
        names = dict(zip(given, best, strict=True))
        otus = as_ids(names.get(otu, otu) for otu in assignments.otus)
        assignments = Assignments(as_ids(best), otus, assignments.cutoff)
    return assignments.take(id_order(assignments.ids))
