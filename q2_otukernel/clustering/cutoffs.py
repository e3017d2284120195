"""Pick one cutoff from a mothur file that holds several."""

from q2_otukernel.clustering.peer_formats.common import cutoff_of
from q2_otukernel.clustering.types import AssignmentsByLabel, TablesByLabel
from q2_otukernel.core.clustering.assignments import Assignments
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError


def select_otus(assignments: AssignmentsByLabel, label: str) -> Assignments:
    return assignments[_chosen(label, list(assignments))]


def select_otu_table(tables: TablesByLabel, label: str) -> Counts:
    return tables[_chosen(label, list(tables))]


def _chosen(label: str, labels: list[str]) -> str:
    """Find a label as it is typed or, for a cutoff, by its value: 0.1 is 0.10."""
    if label in labels:
        return label
    for each in labels:
        if cutoff_of(each) is not None and cutoff_of(each) == cutoff_of(label):
            return each
    raise InputError(f"Choose a label among {', '.join(labels)}, not {label!r}.")
