"""Score predictions against the true values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.metadata import metadata_columns
from q2_otukernel.common.notes import warn
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.gp.accuracy import evaluate
from q2_otukernel.core.gp.trait import SUBJECT, Trait
from q2_otukernel.traits.inputs import with_labels


@dataclass(frozen=True, eq=False)
class Labelled:
    """Predictions with an ``observed`` column, and what is known ``about`` them."""

    predictions: pd.DataFrame
    about: dict[str, Any]
    subjects: np.ndarray
    cross_validated: bool
    positive: str | None = None

    @classmethod
    def of(cls, predictions: pd.DataFrame, about: dict[str, Any]) -> "Labelled":
        """Take the subjects from the predictions themselves, if they name any."""
        subjects = predictions.index
        if about.get("subject_column"):
            # Earlier releases did not name them, but kept each within a fold.
            subjects = predictions[SUBJECT if SUBJECT in predictions else "fold"]
        return cls(predictions, about, pd.factorize(subjects)[0], "fold" in predictions)

    @property
    def trait(self) -> Trait:
        return Trait(self.about["trait"], self.about["classes"])

    def scores(self) -> pd.DataFrame:
        return evaluate(
            self.predictions,
            self.trait,
            self.subjects,
            self.about["interval"],
            self.cross_validated,
            self.positive,
        )


def _evaluate_predictions_result(
    predictions: pd.DataFrame,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    positive_class: str | None = None,
) -> pd.DataFrame:
    labelled = _labelled(predictions, metadata, column, subject_column, positive_class)
    scores = labelled.scores()
    scores.attrs = {"trait": column, "samples": len(labelled.predictions)}
    if len(classes := labelled.trait.classes) == 2:
        scores.attrs["positive_class"] = positive_class or classes[1]
    return scores


def _evaluate_predictions_report(
    output_dir: str,
    predictions: pd.DataFrame,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    positive_class: str | None = None,
) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.traits.accuracy_report import accuracy_section

    labelled = _labelled(predictions, metadata, column, subject_column, positive_class)
    samples, subjects = len(labelled.predictions), labelled.subjects.max() + 1
    method = f"The predictions of {samples:,} samples are set against {column}. " + (
        f"They are of {subjects:,} subjects."
        if subjects < samples
        else "Samples were taken to be of different subjects; if not, set subject_column."
    )
    if not labelled.cross_validated:
        method += " The scores hold only if the model was not trained on these subjects."
    render(
        output_dir,
        f"Predictions of {column}",
        [accuracy_section("How good are the predictions?", labelled, method)],
    )


def _labelled(
    predictions: pd.DataFrame,
    metadata: Metadata,
    column: str,
    subject_column: str | None,
    positive: str | None,
) -> Labelled:
    about, classes = predictions.attrs, predictions.attrs["classes"]
    if positive is not None and (len(classes) != 2 or positive not in classes):
        raise InputError(
            f"Set positive_class to one of two classes, or leave it out: {positive!r} was "
            f"given, and the predictions are of {quoted(classes) or 'a number'}."
        )
    if subject_column == column:
        raise InputError(f"Give another subject_column than the column itself, {column!r}.")
    names = [column, *([subject_column] if subject_column else [])]
    frame = metadata_columns(
        metadata, predictions.index.to_numpy(), names, names[1:]
    ).dropna()
    if len(left_out := predictions.index.difference(frame.index)):
        warn(
            f"{len(left_out):,} samples with no value were left out: {quoted(left_out)}.",
            left_out,
        )
    observed = _checked(frame[column], classes)
    labelled = Labelled.of(predictions.loc[frame.index].assign(observed=observed), about)
    if subject_column:
        labelled = replace(labelled, subjects=pd.factorize(frame[subject_column])[0])
    if not labelled.subjects.any():
        raise InputError(
            f"Give at least two subjects with a value of {column!r}: an interval needs "
            f"them. Samples with a value: {quoted(frame.index) or 'none'}."
        )
    return replace(labelled, positive=positive)


def _checked(values: pd.Series, classes: list[str]) -> pd.Series:
    """Return the true values, if they are of the kind that was predicted."""
    if classes:
        values = with_labels(values, classes)
        if not (known := values.isin(classes)).all():
            raise InputError(
                f"Give a column of the classes that were predicted, {quoted(classes)}, or "
                f"leave other samples' values empty. {values.name!r} also has "
                f"{quoted(values[~known].unique())}."
            )
    elif values.dtype.kind != "f" or values.nunique() < 2:
        raise InputError(
            "Give a column of numbers that vary, as were predicted. "
            f"{values.name!r} has {quoted(values.unique()) or 'no value'}."
        )
    return values
