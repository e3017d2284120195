from functools import cache

import pytest

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages


@pytest.fixture(scope="session")
def classifier(otukernel, example):
    """Give a method's classifier for the example reference, trained once."""

    @cache
    def trained(method):
        reference = example.reference_reads, example.reference_taxonomy
        options = {"components": 80} if method == "plsnn" else {}
        return otukernel.fit_classifier(*reference, method, **options).classifier

    return trained


@pytest.fixture(scope="session")
def strains(example):
    """The example reference, as {id: (sequence, lineage)}."""
    sequences = example.reference_reads.view(Sequences)
    taxonomy = example.reference_taxonomy.view(Lineages)
    names = dict(zip(taxonomy.ids, taxonomy.texts(), strict=True))
    texts = zip(sequences.ids, sequences.texts(), strict=True)
    return {id_: (text.decode(), names[id_]) for id_, text in texts}


@pytest.fixture(scope="session")
def v4(example):
    """Some of the example's V4 reads, which have the ids of their strains."""
    sequences = example.sequences.view(Sequences)
    return dict(
        zip(sequences.ids[::6], map(bytes.decode, sequences.texts()[::6]), strict=True)
    )
