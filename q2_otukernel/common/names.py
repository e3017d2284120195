"""Short names that tell features apart."""

import hashlib
import re
from collections import Counter

import numpy as np

from q2_otukernel.core.taxonomy.lineages import UNASSIGNED, Lineage, Lineages, bare

_LONGEST_WHOLE_ID = 20
_SEQUENCE = re.compile("[ACGTN]+")


def feature_names(ids: np.ndarray, taxonomy: Lineages | None) -> list[str]:
    """Give each feature its lowest taxon, with as much of its id as tells it apart."""
    short = short_ids(ids)
    if taxonomy is None:
        return short
    taxa = {lineage: taxon_name(lineage) for lineage in set(taxonomy.lineages)}
    pairs = zip(taxonomy.lineages, short, strict=True)
    return [f"{taxa[lineage]} ({id_})" for lineage, id_ in pairs]


def taxon_name(lineage: Lineage) -> str:
    """Give the lowest name, and before an epithet its genus."""
    if not lineage:
        return UNASSIGNED
    *above, last = (bare(rank).strip() or rank for rank in lineage)
    epithet = above and lineage[-1].startswith("s__") and last[0].islower()
    return f"{above[-1]} {last}" if epithet else last


def short_ids(ids: np.ndarray) -> list[str]:
    """Keep a long id's start or, where others share that, its end; or else all of it.

    Sequences that serve as ids start alike, so each is named by the start of its MD5
    hash, which is the id that QIIME 2's denoisers give it.
    """
    choices = {id_: _start_and_end(id_) for id_ in ids}
    uses = Counter(name for pair in choices.values() for name in pair)
    return [next((x for x in choices[id_] if uses[x] == 1), id_) for id_ in ids]


def _start_and_end(id_: str) -> tuple[str, str]:
    if len(id_) <= _LONGEST_WHOLE_ID:
        return id_, id_
    if _SEQUENCE.fullmatch(id_):
        id_ = hashlib.md5(id_.encode(), usedforsecurity=False).hexdigest()
    return f"{id_[:8]}…", f"…{id_[-12:]}"
