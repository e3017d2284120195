"""Real contrasts: two groups of a study, from which small studies are drawn."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from qiime2 import Metadata

from benchmarks.harness import DATA, study
from q2_otukernel.common.inputs import sequences_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.sequences.encoding import Sequences

LEAST_READS, MOST_A_GROUP = 500, 80


@dataclass(frozen=True)
class Contrast:
    """``groups`` are two labels, or none for a number, which is split at its median."""

    name: str
    study: str
    column: str
    size: int
    groups: tuple[str, ...] = ()
    one_of_each: str | None = None


# The kernels were chosen on the first list, before the second was made.
CHOSEN_ON = [
    Contrast("fatigue", "fatigue", "Subject", 10, ("Control", "Patient")),
    Contrast("twins, lean or obese", "twins", "obese_lean_all", 20, ("Lean", "Obese")),
    Contrast("mouse-age, sex", "mouse-age", "sex", 15, ("F", "M")),
    Contrast("mouse-age, age", "mouse-age", "age", 5),
    Contrast(
        "mackerel, gill or skin", "mackerel", "sample_type", 5, ("fish gill", "fish skin")
    ),
    Contrast(
        "mackerel, gut or digesta",
        "mackerel",
        "sample_type",
        10,
        ("fish gut", "fish digesta"),
    ),
    Contrast("soils, pH", "soils", "ph", 5),
    Contrast(
        "tumour", "tumour", "diagnosis", 15, ("Healthy", "Tumor"), "diagnosis_subject"
    ),
    Contrast("ravel, White or Black", "ravel", "Ethnic_Group", 25, ("White", "Black")),
    Contrast("ravel, pH", "ravel", "pH", 7),
    Contrast(
        "ravel, Nugent intermediate or high",
        "ravel",
        "Nugent_score_category",
        7,
        ("intermediate", "high"),
    ),
    Contrast(
        "colitis, Crohn's or healthy",
        "colitis",
        "diagnosis",
        7,
        ("Crohn's disease", "Healthy"),
    ),
    Contrast(
        "colitis, ulcerative or healthy",
        "colitis",
        "diagnosis",
        7,
        ("Ulcerative Colitis", "Healthy"),
    ),
]
CONFIRMED_ON = [
    Contrast("ravel, Asian or White", "ravel", "Ethnic_Group", 25, ("Asian", "White")),
    Contrast(
        "ravel, Black or Hispanic", "ravel", "Ethnic_Group", 25, ("Black", "Hispanic")
    ),
    Contrast(
        "colitis, Crohn's or ulcerative",
        "colitis",
        "diagnosis",
        20,
        ("Crohn's disease", "Ulcerative Colitis"),
    ),
    Contrast(
        "mouse-age, litter", "mouse-age", "family_relationship", 7, ("Litter 1", "Litter 2")
    ),
    Contrast(
        "mackerel, gut or caeca",
        "mackerel",
        "sample_type",
        15,
        ("fish gut", "fish pyloric caeca"),
    ),
    Contrast("soils, moisture deficit", "soils", "soil_moisture_deficit", 5),
    Contrast("soils, carbon to nitrogen", "soils", "carb_nitro_ratio", 8),
    Contrast("fungi-its, time", "fungi-its", "Time", 20),
    Contrast("udca, sex", "udca", "host_sex", 40, ("female", "male"), "host_subject_id"),
]


@cache
def whole_study(name: str) -> tuple[Counts, Sequences, pd.DataFrame]:
    inputs = study(name)
    table = inputs["table"].view(Counts)
    metadata = Metadata.load(str(DATA / name / "metadata.tsv")).to_dataframe()
    return table, inputs["sequences"].view(Sequences), metadata.reindex(table.sample_ids)


def samples_of(name: str, rows: np.ndarray) -> tuple[Counts, Sequences]:
    """Return some of a study's samples, with the features that they have."""
    table, sequences, _ = whole_study(name)
    table = table.take_samples(rows).without_absent_features()
    return table, sequences_of(table, sequences)


def pool(contrast: Contrast) -> tuple[Counts, Sequences, np.ndarray]:
    """Return the samples to draw from, less the shallowest tenth, and their 0 or 1."""
    table, _, metadata = whole_study(contrast.study)
    values, rng = metadata[contrast.column], np.random.default_rng(0)
    if contrast.groups:
        members = [(values == group).to_numpy() for group in contrast.groups]
    else:
        values = pd.to_numeric(values, errors="coerce")
        members = [
            (values <= values.median()).to_numpy(),
            (values > values.median()).to_numpy(),
        ]
    usable = table.sample_totals >= LEAST_READS
    if contrast.one_of_each:
        shuffled = metadata.sample(frac=1, random_state=0)
        usable &= metadata.index.isin(shuffled.drop_duplicates(contrast.one_of_each).index)
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(each & usable))[:MOST_A_GROUP] for each in members]
    )
    depths = table.sample_totals[rows]
    rows = rows[depths >= np.quantile(depths, 0.1)]
    return *samples_of(contrast.study, rows), 1 * members[1][rows]
