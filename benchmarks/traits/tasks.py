"""The real prediction tasks."""

from typing import NamedTuple

from qiime2 import Metadata

from benchmarks.harness import DATA, study
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.traits.inputs import trait_study


class Task(NamedTuple):
    study: str
    column: str
    subject_column: str | None = None

    def metadata(self) -> Metadata:
        return Metadata.load(str(DATA / self.study / "metadata.tsv"))

    def load(self) -> Study:
        artifacts = study(self.study)
        inputs = artifacts["table"].view(Counts), artifacts["sequences"].view(Sequences)
        columns = self.column, self.subject_column, None
        return trait_study(*inputs, self.metadata(), *columns, KernelSearch.auto())


PH = Task("ravel", "pH")
TASKS = {
    "ravel, pH": PH,
    "ravel, Nugent score": Task("ravel", "Nugent_score"),
    "soils, pH": Task("soils", "ph"),
    "mouse-age, age": Task("mouse-age", "age", "host_subject_id"),
    "ravel, Nugent category": Task("ravel", "Nugent_score_category"),
    "fatigue": Task("fatigue", "Subject"),
    "tumour": Task("tumour", "diagnosis", "diagnosis_subject"),
    "twins": Task("twins", "obese_lean_all", "obese_lean_all_subject"),
}
