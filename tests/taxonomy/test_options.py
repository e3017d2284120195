"""An option draws a warning exactly where it changes nothing."""

import warnings

import pytest

from q2_otukernel.core.taxonomy.methods import METHODS
from tests.support import mutated, sequences_artifact
from tests.taxonomy.support import reference_artifacts, simulated, table_of


def ignored_by(action, *inputs, **parameters):
    """Return an action's first result, and what it said was ignored."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = action(*inputs, **parameters)[0]
    messages = {str(each.message) for each in caught}
    return result, sorted(each for each in messages if "was ignored" in each)


@pytest.mark.parametrize("method", list(METHODS))
def test_an_option_either_changes_the_result_or_is_named(method, otukernel, rng):
    pairs = simulated(rng)
    reference = reference_artifacts(pairs)
    texts = [mutated(rng, text, 30)[:80] for text, _ in pairs * 3]
    reads = sequences_artifact({f"q{i}": text for i, text in enumerate(texts)})

    def run(training, calling):
        model, first = ignored_by(otukernel.fit_classifier, *reference, method, **training)
        calls, second = ignored_by(otukernel.classify, reads, model, **calling)
        return table_of(calls), first + second

    usual, said = run({"priors": "flat", "components": 0}, {"novel_share": 0.15})
    assert said == []
    for training, calling in (
        ({"priors": "proportional"}, {}),
        ({"components": 1}, {}),
        ({}, {"novel_share": 0.6}),
    ):
        ((name, value),) = (training | calling).items()
        table, said = run(training, calling)
        warning = f"{name}={value} was ignored: it has no effect on {method}."
        assert said == ([warning] if table.equals(usual) else [])


def test_partitions_name_an_ignored_option(otukernel, example, classifier):
    with pytest.warns(UserWarning, match="novel_share=0.5 was ignored"):
        otukernel.classify_partitioned(
            example.sequences, classifier("rdp"), novel_share=0.5
        )


def test_a_word_too_short_for_hybrid_is_named(otukernel, rng):
    with pytest.warns(
        UserWarning, match="word_length=4 was ignored: hybrid uses at least 7"
    ):
        otukernel.fit_classifier(*reference_artifacts(simulated(rng)), word_length=4)


@pytest.mark.parametrize(
    ("parameters", "ignored"),
    [
        ({"methods": ["rdp", "plsnn"], "components": 3, "priors": "proportional"}, []),
        ({"methods": ["rdp", "nn"], "components": 3}, ["components=3"]),
        ({"methods": ["rdp"], "novel_share": 0.5}, ["novel_share=0.5"]),
        ({"methods": ["rdp"], "primer_mismatches": 1}, ["primer_mismatches=1"]),
        ({"methods": ["nn"], "priors": "proportional"}, ["priors=proportional"]),
        ({"methods": ["nn"], "priors": "proportional", "confidence": 0.8}, []),
    ],
)
def test_a_comparison_names_what_no_method_uses(parameters, ignored, otukernel, rng):
    reference = reference_artifacts(simulated(rng))
    compare = otukernel.cross_validate_classifiers
    _, said = ignored_by(compare, *reference, folds=2, **parameters)
    assert [message.split()[0] for message in said] == ignored
