"""The reports of a trait model and of its cross-validation."""

import pandas as pd

from q2_otukernel.actions.trait_inputs import require_room
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.threads import use_threads


def summarize_trait_model(
    output_dir: str,
    model: TraitModel,
    taxonomy: Lineages = None,  # type: ignore[assignment]
    threads: int = 1,
) -> None:
    from q2_otukernel.reports.page import render
    from q2_otukernel.reports.traits import model_sections

    require_room(len(model.table.sample_ids), effects=True)
    with use_threads(threads):
        sections = model_sections(model, taxonomy)
    render(output_dir, f"A model of {model.training.trait.name}", sections)


def summarize_trait_validation(
    output_dir: str,
    predictions: pd.DataFrame,
    scores: pd.DataFrame,
    model: TraitModel = None,  # type: ignore[assignment]
    taxonomy: Lineages = None,  # type: ignore[assignment]
    threads: int = 1,
) -> None:
    from q2_otukernel.reports.page import render
    from q2_otukernel.reports.traits import (
        features_section,
        search_section,
        validation_sections,
    )

    name = predictions.attrs["trait"]
    if (
        "fold" not in predictions
        or set(predictions["fold"]) != set(scores["fold"])
        or (model is not None and model.training.trait.name != name)
    ):
        raise InputError(
            "Give the predictions and scores of one run of cross-validate-traits, and a "
            "model of the same column."
        )
    sections = validation_sections(predictions, scores)
    if model is not None:
        require_room(len(model.table.sample_ids), effects=True)
        with use_threads(threads):
            sections += [search_section(model), features_section(model, taxonomy)]
    render(output_dir, f"Predicting {name}: cross-validation", sections)
