"""Fit a trait model, predict with it, and look into it."""

import pandas as pd
from qiime2 import Metadata

from q2_otukernel.actions.inputs import on_one_strand, require_reads, sequences_of
from q2_otukernel.actions.metadata import metadata_columns
from q2_otukernel.actions.trait_inputs import chosen_search, require_room, trait_study
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError, some
from q2_otukernel.core.gp.model import TraitModel
from q2_otukernel.core.gp.trait import INTERVAL
from q2_otukernel.core.mmd.covariates import CovariateCoding
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads
from q2_otukernel.framework import warn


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

    chosen = chosen_search(
        search, average, kernel, k, mismatches, gaps, normalize, transform, sample_kernel
    )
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
    from q2_otukernel.core.gp.prediction import predict

    sequences = sequences_of(table, sequences)
    require_reads(table)
    require_room(len(model.table.sample_ids), len(table.sample_ids))
    fixed = model.training.fixed_effects
    basis = fixed.basis(_covariates(metadata, table, fixed.coding))
    with use_threads(threads):
        sequences = on_one_strand(sequences, model.sequences)
        predictions = predict(model, table, sequences, basis, interval)
    if (strange := predictions["unseen"] > 0.5).any():
        warn(
            f"In {strange.sum():,} of {len(strange):,} samples, most reads are of "
            f"sequences that training did not have: {some(predictions.index[strange])}. "
            "Their predictions are extrapolations; check that the gene region is the same."
        )
    predictions.attrs = model.training.trait.description(interval)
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
        raise InputError(f"Give metadata with the model's covariates: {some(names)}.")
    frame = metadata_columns(metadata, table.sample_ids, names)
    if (empty := frame.isna()).any(axis=None):
        raise InputError(
            f"Give every sample a value of {some(frame.columns[empty.any()])}, or filter "
            f"the table. Empty for {some(frame.index[empty.any(axis=1)])}."
        )
    for name, levels in coding.levels.items():
        # Labels such as 1 and 2 arrive as numbers unless the file declares them.
        if frame[name].dtype.kind == "f":
            numbers = pd.to_numeric(pd.Series(levels, levels), errors="coerce")
            labels = {x: label for label, x in numbers.drop_duplicates(keep=False).items()}
            frame[name] = [labels.get(x, x) for x in frame[name]]
    return frame
