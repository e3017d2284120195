"""Fit a trait model, predict with it, and report on it or on its cross-validation."""

import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.inputs import on_one_strand, sequences_of, without_tails
from q2_otukernel.common.metadata import metadata_columns
from q2_otukernel.common.notes import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.trait import CAUTION, INTERVAL
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.threads import use_threads
from q2_otukernel.traits.inputs import (
    chosen_search,
    require_depths,
    require_room,
    trait_study,
    with_labels,
)


def fit_trait_model(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    covariates: list | None = None,
    search: str = "auto",
    average: bool = True,
    kernel: str | None = None,
    k: int | None = None,
    mismatches: int | None = None,
    gaps: int | None = None,
    normalize: bool = True,
    transform: str | None = None,
    sample_kernel: str | None = None,
    seed: int = 0,
    threads: int = 1,
) -> TraitModel:
    from q2_otukernel.core.gp.search import fit_model

    chosen = chosen_search(locals())
    with use_threads(threads):
        study = trait_study(
            table, sequences, metadata, column, subject_column, covariates, chosen
        )
        return fit_model(study, chosen, seed)


def predict_traits(
    model: TraitModel,
    table: Counts,
    sequences: Sequences,
    metadata: Metadata | None = None,
    interval: float = INTERVAL,
    threads: int = 1,
) -> pd.DataFrame:
    from q2_otukernel.core.gp.matching import of_another_region
    from q2_otukernel.core.gp.novelty import unlike_training
    from q2_otukernel.core.gp.prediction import predict

    sequences = sequences_of(table, sequences)
    require_depths(table, (member.candidate for member in model.members))
    require_room(len(model.table.sample_ids), len(table.sample_ids))
    covariates = _covariates(metadata, table, model.training.fixed_effects.coding)
    with use_threads(threads):
        # Releases that stored no depth left the tails on in training, too.
        if model.training.depth:
            sequences = without_tails(sequences)
        sequences = on_one_strand(sequences, model.sequences)
        predictions = predict(model, table, sequences, covariates, interval)
    strange = predictions["unseen"] > 0.5
    if strange.all() and of_another_region(model.table, model.sequences, table, sequences):
        raise InputError(
            "Give reads of the gene region that the model was trained on, or fit both runs "
            "to one reference of whole genes, with cluster-features-fit, and train again. "
            "Hardly any of these sequences shares a stretch with a training one."
        )
    if unlike_training(novelty := predictions["novelty"].to_numpy()):
        # Few users see a warning, so every row says it too.
        predictions[CAUTION] = "unreliable: this cohort is unlike the training one"
        warn(
            "Check these predictions against known values, with evaluate-predictions: the "
            f"cohort is unlike the training one. {sum(novelty > 1):,} of {len(novelty):,} "
            "samples have a novelty above 1, where one in 20 is usual."
        )
    if strange.any():
        warn(
            f"In {strange.sum():,} of {len(strange):,} samples, most reads are of "
            f"sequences that training did not have: {quoted(predictions.index[strange])}. "
            "Their predictions are extrapolations; check that the gene region is the same.",
            predictions.index[strange],
        )
    predictions.attrs = model.training.trait.description(interval)
    predictions.attrs["covariates"] = list(covariates)
    return predictions


def trait_effects(model: TraitModel, threads: int = 1) -> pd.DataFrame:
    from q2_otukernel.core.gp.effects import effects

    require_room(len(model.table.sample_ids), effects=True)
    with use_threads(threads):
        return effects(model)


def _covariates(
    metadata: Metadata | None, table: Counts, coding: CovariateCoding
) -> pd.DataFrame:
    if not (names := coding.names):
        return pd.DataFrame(index=table.sample_ids)
    if metadata is None:
        raise InputError(f"Give metadata with the model's covariates: {quoted(names)}.")
    frame = metadata_columns(metadata, table.sample_ids, names)
    if (empty := frame.isna()).any(axis=None):
        raise InputError(
            f"Give every sample a value of {quoted(frame.columns[empty.any()])}, or filter "
            f"the table. Empty for {quoted(frame.index[empty.any(axis=1)])}."
        )
    for name, levels in coding.levels.items():
        frame[name] = with_labels(frame[name], levels)
    return frame


def summarize_trait_model(
    output_dir: str,
    model: TraitModel,
    taxonomy: Lineages = None,  # type: ignore[assignment]
    threads: int = 1,
) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.traits.report import model_sections

    require_room(len(model.table.sample_ids), effects=True)
    with use_threads(threads):
        sections = model_sections(model, taxonomy)
    render(output_dir, f"A model of {model.training.trait.name}", sections)


def _summarize_trait_validation(
    output_dir: str,
    predictions: pd.DataFrame,
    scores: pd.DataFrame,
    part: pd.DataFrame = None,
    taxonomy: Lineages = None,  # type: ignore[assignment]
) -> None:
    from q2_otukernel.common.citing import Citer
    from q2_otukernel.common.page import render
    from q2_otukernel.traits.explanation import Explanation
    from q2_otukernel.traits.methods_text import method_sentences
    from q2_otukernel.traits.model_report import reliance_section, search_section
    from q2_otukernel.traits.report import validation_sections

    name = predictions.attrs["trait"]
    if (
        "fold" not in predictions
        or set(predictions["fold"]) != set(scores["fold"])
        or (part is not None and part.attrs["description"]["trait"] != name)
    ):
        raise InputError("Give the results of one run of cross-validate-traits.")
    sections, explanation = validation_sections(predictions, scores), None
    if part is not None and (stored := part.attrs["explanation"]):
        explanation = Explanation.from_stored(stored)
        sections.insert(1, reliance_section(explanation, taxonomy))
        sections.insert(-1, search_section(explanation))
    cite = Citer()
    methods = method_sentences(predictions, scores, explanation, cite)
    sections.insert(1, cite.section(methods))
    render(output_dir, f"Predicting {name}: cross-validation", sections)
