"""Training refuses, with the figure, a step that the free memory cannot hold."""

import pytest

from q2_otukernel.core.errors import InputError
from tests.taxonomy.support import reference_artifacts, simulated


@pytest.mark.parametrize(
    ("method", "free"),
    # Too little for the reference itself, its projection, its index, and its calibration.
    [("rdp", 1e4), ("plsnn", 1e5), ("hybrid", 1e5), ("hybrid", 1e7)],
)
def test_too_little_memory_is_refused(method, free, otukernel, rng, monkeypatch):
    reference = reference_artifacts(simulated(rng))
    monkeypatch.setattr("q2_otukernel.core.memory.available_bytes", lambda: free)
    with pytest.raises(
        InputError, match=r"Dereplicate.* 21 reference sequences need about"
    ):
        otukernel.fit_classifier(*reference, method)


def test_a_reference_too_large_to_read_is_refused(otukernel, rng, monkeypatch):
    reference = reference_artifacts(simulated(rng))
    monkeypatch.setattr("q2_otukernel.common.fasta._LARGE_FILE", 0)
    monkeypatch.setattr("q2_otukernel.core.memory.available_bytes", lambda: 1e4)
    with pytest.raises(InputError, match="MB of sequences need about"):
        otukernel.fit_classifier(*reference)
