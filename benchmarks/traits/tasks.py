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

MEDIAN, NUMBER = ("above the median",), ("a number among words",)
# Much of mackerel's table is failed samples.
_LEAST_READS = {"mackerel": 500}


class Task(NamedTuple):
    """``classes`` keeps only those; ``MEDIAN`` splits a number in two.

    ``among`` is a column and one of its values, which the samples must have.
    """

    study: str
    column: str
    subject_column: str | None = None
    classes: tuple[str, ...] = ()
    among: tuple[str, ...] = ()

    def metadata(self) -> Metadata:
        frame = Metadata.load(str(DATA / self.study / "metadata.tsv")).to_dataframe()
        if self.among:
            frame = frame[frame[self.among[0]] == self.among[1]]
            frame = frame.mask(frame.isin(["not applicable", "not collected"]))
        if self.classes in (MEDIAN, NUMBER):
            frame[self.column] = pd.to_numeric(frame[self.column], errors="coerce")
        values = frame[self.column]
        if self.classes == MEDIAN:
            halves = np.where(values > values.median(), "high", "low")
            frame[self.column] = pd.Series(halves, frame.index, object).where(
                values.notna()
            )
        elif self.classes and self.classes != NUMBER:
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
TWO_CLASSES = {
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

# These columns had no part in any choice. Tuning on them would spoil that.
_SITE, _FISH, _DAY = "specific_location", "host_subject_id", "sampling_number"
_SKIN, _GILL, _DIGESTA = (("sample_type", f"fish {x}") for x in ("skin", "gill", "digesta"))
FRESH = {
    "fatigue, sex": Task("fatigue", "Sex"),
    "fatigue, age": Task("fatigue", "Age", None, MEDIAN),
    "fatigue, BMI": Task("fatigue", "BMI", None, MEDIAN),
    "fungi-its, low or high": Task("fungi-its", "Height", "Tree_name", ("Low", "High")),
    "fungi-its, time": Task("fungi-its", "Time", "Tree_name", MEDIAN),
    "mackerel skin, water temperature": Task(
        "mackerel", "water_temp_c", _DAY, MEDIAN, _SKIN
    ),
    "mackerel gill, fish length": Task("mackerel", "fl_cm", _DAY, MEDIAN, _GILL),
    "mackerel digesta, dark or light": Task(
        "mackerel", "fecal_color2", _FISH, ("dark", "light"), _DIGESTA
    ),
    "mouse-age, litter": Task("mouse-age", "family_relationship", _MOUSE),
    "mouse-age, mass": Task("mouse-age", "tot_mass", _MOUSE, MEDIAN),
    "parkinsons, genotype": Task("parkinsons", "genotype", "mouse_id"),
    "parkinsons, day": Task("parkinsons", "days_post_transplant", "mouse_id", MEDIAN),
    "moving-pictures, subject": Task("moving-pictures", "subject"),
    "soils, temperature": Task("soils", "annual_season_temp", _SITE, MEDIAN),
    "soils, carbon to nitrogen": Task("soils", "carb_nitro_ratio", _SITE, MEDIAN),
    "soils, silt and clay": Task("soils", "silt_clay", _SITE, MEDIAN),
    "udca before, sex": Task("udca", "host_sex", among=("visit", "pre")),
    "udca after, arm": Task("udca", "treatmentgroup", among=("visit", "post")),
}
FRESH_MANY_CLASSES = {
    "soils, vegetation": Task("soils", "env_feature", _SITE),
    "fungi-its, three heights": Task("fungi-its", "Height", "Tree_name"),
    "mackerel gill, season": Task(
        "mackerel", "season", _DAY, ("spring", "summer", "fall", "winter"), _GILL
    ),
    "ravel, community type": Task("ravel", "Community_group"),
    "parkinsons, cage": Task("parkinsons", "cage_id"),
}
FRESH_NUMBERS = {
    "soils, temperature": Task("soils", "annual_season_temp", _SITE),
    "mouse-age, mass": Task("mouse-age", "tot_mass", _MOUSE),
    "parkinsons, day": Task("parkinsons", "days_post_transplant", "mouse_id"),
    "mackerel skin, water temperature": Task(
        "mackerel", "water_temp_c", _DAY, NUMBER, _SKIN
    ),
}
