"""The real prediction tasks."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from qiime2 import Metadata

from benchmarks.harness import DATA, study
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.traits.inputs import trait_study

MEDIAN = ("above the median",)
# Much of mackerel's table is failed samples.
_LEAST_READS = {"mackerel": 500}


class Task(NamedTuple):
    """``classes`` keeps only those; ``MEDIAN`` splits a number in two."""

    study: str
    column: str
    subject_column: str | None = None
    classes: tuple[str, ...] = ()

    def metadata(self) -> Metadata:
        frame = Metadata.load(str(DATA / self.study / "metadata.tsv")).to_dataframe()
        values = frame[self.column]
        if self.classes == MEDIAN:
            halves = np.where(values > values.median(), "high", "low")
            frame[self.column] = pd.Series(halves, frame.index, object).where(
                values.notna()
            )
        elif self.classes:
            frame[self.column] = values.where(values.isin(self.classes))
        return Metadata(frame)

    def load(self) -> Study:
        artifacts, metadata = study(self.study), self.metadata()
        table = artifacts["table"].view(Counts)
        known = metadata.get_column(self.column).drop_missing_values().ids
        deep = table.sample_totals >= _LEAST_READS.get(self.study, 1)
        table = table.take_samples(
            np.flatnonzero(deep & pd.Index(table.sample_ids).isin(known))
        )
        table = table.take_features(np.flatnonzero(table.feature_totals))
        columns = self.column, self.subject_column, None
        sequences = artifacts["sequences"].view(Sequences)
        return trait_study(table, sequences, metadata, *columns, KernelSearch.auto())


_MOUSE, _NUGENT = "host_subject_id", "Nugent_score_category"
PH = Task("ravel", "pH")
VISIT = Task("udca", "visit", "host_subject_id")
BODY_SITE = Task("moving-pictures", "body-site")
NUMBERS = {
    "ravel, pH": PH,
    "ravel, Nugent score": Task("ravel", "Nugent_score"),
    "soils, pH": Task("soils", "ph"),
    "mouse-age, age": Task("mouse-age", "age", _MOUSE),
}
FIRST_STUDIES = {
    "fatigue": Task("fatigue", "Subject"),
    "twins, lean or obese": Task("twins", "obese_lean_all", "obese_lean_all_subject"),
    "mouse-age, sex": Task("mouse-age", "sex", _MOUSE),
    "mouse-age, age": Task("mouse-age", "age", _MOUSE, MEDIAN),
    "mackerel, gill or skin": Task(
        "mackerel", "sample_type", None, ("fish gill", "fish skin")
    ),
    "mackerel, gut or digesta": Task(
        "mackerel", "sample_type", None, ("fish gut", "fish digesta")
    ),
    "soils, pH": Task("soils", "ph", None, MEDIAN),
}
SECOND_STUDIES = {
    "tumour": Task("tumour", "diagnosis", "diagnosis_subject"),
    "ravel, White or Black": Task("ravel", "Ethnic_Group", None, ("White", "Black")),
    "ravel, Black or Hispanic": Task("ravel", "Ethnic_Group", None, ("Black", "Hispanic")),
    "ravel, pH": Task("ravel", "pH", None, MEDIAN),
    "ravel, Nugent intermediate or high": Task(
        "ravel", _NUGENT, None, ("intermediate", "high")
    ),
    "colitis, Crohn's or healthy": Task(
        "colitis", "diagnosis", None, ("Crohn's disease", "Healthy")
    ),
    "colitis, ulcerative or healthy": Task(
        "colitis", "diagnosis", None, ("Ulcerative Colitis", "Healthy")
    ),
    "udca, visit": VISIT,
}
MANY_CLASSES = {
    "ravel, Nugent category": Task("ravel", _NUGENT),
    "ravel, ethnic group": Task("ravel", "Ethnic_Group"),
    "colitis, diagnosis": Task("colitis", "diagnosis"),
    "moving-pictures, body site": BODY_SITE,
}
