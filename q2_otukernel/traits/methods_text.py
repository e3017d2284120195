"""The sentences on a trait model and its cross-validation, for a manuscript's methods."""

import pandas as pd

from q2_otukernel.common.citing import Citer, listed
from q2_otukernel.core.gp.accuracy import within_folds
from q2_otukernel.core.gp.candidates import THINNED
from q2_otukernel.core.gp.intervals import LEVEL
from q2_otukernel.core.gp.trait import SUBJECT
from q2_otukernel.traits.evaluation import Labelled
from q2_otukernel.traits.explanation import Explanation


def method_sentences(
    predictions: pd.DataFrame,
    scores: pd.DataFrame,
    explanation: Explanation | None,
    cite: Citer,
) -> list[str]:
    """``scores`` are the folds'. Say only what was stored, which is less for 0.2.0."""
    about, model = predictions.attrs, scores[scores["model"] == "string"].iloc[0]
    inputs = listed(["the community", *about["covariates"]])
    thinned = about.get("blended") or model["transform"] in THINNED
    return [
        f"A Gaussian process ({cite('rasmussen2006gp', 'ishhorowicz2022string')}) "
        f"predicted {about['trait']} from {inputs}, with {_kernels(about, model)}.",
        _depth(explanation) if thinned else "",
        *_validation(predictions),
    ]


def _kernels(about: dict, model: pd.Series) -> str:
    if about["search"] == "none":
        return (
            f"the {model['kernel']} kernel, the {model['transform']} transform and the "
            f"{model['sample_kernel']} sample kernel"
        )
    if about["search"] == "paper":
        return "the string kernel that fitted each training set best (search: paper)"
    if "average" not in about:
        return "kernels that were chosen in each training set (search: auto)"
    kernels = (
        "kernels on the log abundance of clades, the presence of features and the relative "
        "abundance of each"
    )
    how = "weighted by how well they" if about["average"] else "keeping the one that best"
    return (
        f"{'a blend of' if about['average'] else 'a choice among'} {kernels}, {how} "
        "predicted subjects left out of each training set (search: auto)"
    )


def _depth(explanation: Explanation | None) -> str:
    reads = ""
    if explanation and explanation.depth:
        reads = f" ({explanation.depth:,.0f} reads in the model of all samples)"
    return (
        "Presence and log abundance were taken as their expected values when rarefied to a "
        f"depth that was set in each training set{reads}."
    )


def _validation(predictions: pd.DataFrame) -> list[str]:
    about, subject = predictions.attrs, predictions.attrs["subject_column"]
    folds = f"{predictions['fold'].nunique():,}-fold cross-validation"
    folds += f" (seed {about['seed']})" if "seed" in about else ""
    samples = f"{len(predictions):,} samples"
    if not subject:
        samples += ", taken to be of as many subjects"
    else:
        each = "each group"
        if SUBJECT in predictions:
            each = f"each of the {predictions[SUBJECT].nunique():,} groups"
        samples += f" grouped by {subject}, keeping {each} in one fold"
    subjects = Labelled.of(predictions, about).subjects
    within = about["classes"] and within_folds(predictions, subjects)
    return [
        f"Its accuracy is from {folds} of {samples}, with {LEVEL:.0%} jackknife intervals.",
        "The AUC compared only samples of the same fold." if within else "",
    ]
