"""The test beside vegan's adonis2, on real studies."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from benchmarks.harness import DATA, load, print_table
from benchmarks.mmd.support import mmd_test
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.mmd.kernel_test import KernelTest

_SCRIPT = """
library(vegan); set.seed(1)
d <- as.dist(as.matrix(read.table("distances.tsv")))
m <- read.delim("design.tsv", stringsAsFactors = TRUE)
plan <- how(nperm = {permutations}, blocks = {blocks})
a <- adonis2(d ~ {terms}, m, permutations = plan, by = "margin")
cat(sprintf("%.12g", unlist(a["{term}", c("F", "R2", "Pr(>F)")])))
"""
# Study, column, subjects within which it varies, covariates, and an interaction.
_CASES = (
    ("fatigue", "Subject", None, [], None),
    ("fatigue", "Age", None, ["Subject"], None),
    ("fatigue", "Sex", None, ["Age", "Subject"], None),
    ("fatigue", "Sex", None, [], "Subject"),
    ("tumour", "diagnosis", "diagnosis_subject", [], None),
    ("parkinsons", "days_post_transplant", "mouse_id", [], "donor"),
)


def both_tests(
    distances: np.ndarray, frame: pd.DataFrame, permutations: int
) -> tuple[KernelTest, list[float]]:
    """Return our test of the column "tested", and adonis2's F, R2 and p-value.

    A column "subject" gives the blocks. With a column "by", its interaction is tested. Any
    other is a covariate.
    """
    covariates = frame.drop(columns=["tested", "subject", "by"], errors="ignore")
    ours = mmd_test(
        distances,
        frame["tested"].to_numpy(),
        subjects=frame["subject"].to_numpy() if "subject" in frame else None,
        covariates=CovariateCoding.learn(covariates).matrix(covariates),
        interaction=frame["by"].to_numpy() if "by" in frame else None,
        permutations=permutations,
    )
    term = "by:tested" if "by" in frame else "tested"
    script = _SCRIPT.format(
        permutations=permutations,
        blocks="m$subject" if "subject" in frame else "NULL",
        terms=" + ".join([*frame.columns.drop("tested"), "tested", term]),
        term=term,
    )
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "distances.tsv", distances)
        frame.to_csv(Path(folder) / "design.tsv", sep="\t", index=False)
        done = subprocess.run(
            ["Rscript", "-e", script],
            cwd=folder,
            capture_output=True,
            text=True,
            check=True,
        )
    return ours, [float(word) for word in done.stdout.split()]


def _rows() -> Iterator[list[object]]:
    from qiime2 import Metadata

    for name, column, subject, covariates, by in _CASES:
        table = load("FeatureTable[Frequency]", f"{name}/table.biom").view(Counts)
        metadata = Metadata.load(str(DATA / name / "metadata.tsv")).to_dataframe()
        names = {column: "tested"} | {c: f"covariate{i}" for i, c in enumerate(covariates)}
        names |= {old: new for old, new in ((subject, "subject"), (by, "by")) if old}
        frame = (
            metadata.reindex(table.sample_ids)[list(names)].rename(columns=names).dropna()
        )
        if subject:
            frame["subject"] = "subject " + frame["subject"].astype(str)
            frame = frame[frame.groupby("subject")["tested"].transform("nunique") > 1]
        counts = table.matrix[pd.Index(table.sample_ids).get_indexer(frame.index)].toarray()
        shares = counts / counts.sum(axis=1, keepdims=True)
        ours, theirs = both_tests(squareform(pdist(shares, "braycurtis")), frame, 999)
        design = column + (f" by {by}" if by else "")
        design += f" after {' and '.join(covariates)}" if covariates else ""
        figures = zip(
            [ours.effect.pseudo_f, ours.effect.r2, ours.p_value], theirs, strict=True
        )
        within = ", within subjects" if subject else ""
        yield [name, design + within, *(f"{a:.4g} / {b:.4g}" for a, b in figures)]


def run() -> None:
    print_table("Ours / adonis2", ["Study", "Test", "pseudo-F", "R²", "p-value"], _rows())
