"""Small simulated studies, whose trait follows one clade."""

import numpy as np
import pandas as pd
from qiime2 import Metadata

from tests.support import (
    data,
    metadata_of,
    mutated,
    random_dna,
    sequences_artifact,
    study,
    table_artifact,
)


class Toy:
    """Six clades of five features; ``y`` rises with the first clade's abundance."""

    def __init__(self, samples=60, seed=0):
        rng = np.random.default_rng(seed)
        root = random_dna(rng, 200)
        clades = [mutated(rng, root, 22, indels=False) for _ in range(6)]
        self.records = {
            f"f{clade}{i}": mutated(rng, text, 4, indels=False)
            for clade, text in enumerate(clades)
            for i in range(5)
        }
        shares = rng.dirichlet(np.full(30, 0.3), samples)
        self.ids = [f"s{i:04}" for i in range(samples)]
        counts = [rng.multinomial(rng.integers(1000, 3000), row) for row in shares]
        self.frame = pd.DataFrame(counts, self.ids, list(self.records), dtype=float)
        signal = shares[:, :5].sum(axis=1)
        self.y = 5 + (signal - signal.mean()) / signal.std() + rng.normal(0, 0.3, samples)
        self.binary = np.where(self.y > np.median(self.y), "ill", "healthy")
        self.level = np.array(["low", "mid", "top"])[pd.qcut(self.y, 3, labels=False)]
        self.table = table_artifact(self.frame)
        self.sequences = sequences_artifact(self.records)

    def metadata(self, **columns):
        defaults = {"y": self.y, "binary": self.binary, "level": self.level}
        return metadata_of(self.ids, **{**defaults, **columns})

    def inputs(self, **columns):
        return self.table, self.sequences, self.metadata(**columns)


def ravel():
    return *study("ravel"), Metadata.load(str(data("ravel/metadata.tsv")))


def validate(otukernel, *inputs, **settings):
    """Return the predictions and scores of a cross-validation, with no report."""
    (part,) = otukernel._cross_validate_traits_part(*inputs, **settings)
    return [each.view(pd.DataFrame) for each in otukernel._collate_trait_folds([part])]


def predicted(otukernel, model, frame, records, **settings):
    inputs = table_artifact(frame), sequences_artifact(records)
    return otukernel.predict_traits(model, *inputs, **settings)[0].view(pd.DataFrame)
