import hashlib

import numpy as np
import pytest

from q2_otukernel.common.grouping import Grouping
from q2_otukernel.common.names import feature_names, short_ids
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.taxonomy.lineages import Lineages, parse_lineage, rank_names

BLAUTIA = "Bacteria;Bacillota;Clostridia;Eubacteriales;Lachnospiraceae;Blautia"


def test_features_of_one_genus_have_names_of_their_own():
    read = "TACGTAGGTGGCAAGCGTTGTCCGGA"
    ids = as_ids(["ASV1", "4b5eeb300368260019c1fbc7a3c718fc", read + "A", read + "C"])
    hashes = [hashlib.md5(id_.encode()).hexdigest()[:8] for id_ in ids[2:]]
    assert feature_names(ids, Lineages.of(ids, [BLAUTIA] * 4)) == [
        *("Blautia (ASV1)", "Blautia (4b5eeb30…)"),
        *(f"Blautia ({each}…)" for each in hashes),
    ]


def test_ids_that_start_alike_keep_their_ends_or_all():
    ids = [f"my_study_of_mice_ASV_{i:05}" for i in range(2)]
    ids += [f"my_study_{i}_of_mice;size=1000" for i in range(2)]
    assert short_ids(as_ids(ids)) == ["…ce_ASV_00000", "…ce_ASV_00001", *ids[2:]]


@pytest.mark.parametrize(
    ("lineage", "last"),
    [
        (BLAUTIA, "genus"),
        ("d__Bacteria; p__Bacillota", "phylum"),
        (BLAUTIA.replace("Clostridia;", "Clostridia;Subclass;"), "level 7"),
        ("Eukaryota;Alveolata;Ciliophora;Spirotrichea;Oligotrichia", "level 5"),
    ],
)
def test_ranks_are_named_only_on_evidence(lineage, last):
    assert rank_names([parse_lineage(lineage)])[-1] == last


@pytest.mark.parametrize(
    ("species", "first"),
    [(f"{BLAUTIA};obeum", "domain"), ("k__A;p__B;c__C;o__D;f__E;g__F;s__G", "kingdom")],
)
def test_a_strain_leaves_the_ranks_above_it_their_names(species, first):
    names = rank_names([parse_lineage(species), parse_lineage(f"{species};t__K12")])
    assert [names[0], *names[5:]] == [first, "genus", "species", "level 8"]


def test_numbers_are_grouped_by_value_or_by_quartile():
    years = Grouping.of("year", [2009.0, 2008.0, np.nan, 2009.0])
    assert (years.labels, years.codes.tolist()) == (
        ["2008", "2009", "no value"],
        [1, 0, 2, 1],
    )
    days = Grouping.of("day", np.arange(8.0, 0, -1).tolist())
    assert days.labels == ["1 to 2", "3 to 4", "5 to 6", "7 to 8"]
    assert days.codes.tolist() == [3, 3, 2, 2, 1, 1, 0, 0]


def test_the_smallest_groups_are_merged():
    groups = Grouping.of("cage", list("abbcddd")).at_most(3)
    assert groups.counted() == ["b (n = 2)", "d (n = 3)", "2 other groups (n = 2)"]
