"""Cross-validate a trait model in parts, and join them."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from qiime2 import Metadata

from q2_otukernel.common.metadata import metadata_columns
from q2_otukernel.common.notes import warn
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.gp.candidates import KernelSearch
from q2_otukernel.core.gp.model import Study, TraitModel
from q2_otukernel.core.gp.trait import INTERVAL, SUBJECT, Trait
from q2_otukernel.core.ids import id_order
from q2_otukernel.core.partitions import Part, fingerprint, part_order
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads
from q2_otukernel.traits.inputs import chosen_search, require_room, trait_study

FOLDS = 10


def _cross_validate_traits_part(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None = None,
    covariates: list | None = None,
    folds: int = FOLDS,
    search: str = "auto",
    average: bool = True,
    kernel: str | None = None,
    k: int | None = None,
    mismatches: int | None = None,
    gaps: int | None = None,
    normalize: bool = True,
    transform: str | None = None,
    sample_kernel: str | None = None,
    interval: float = INTERVAL,
    partition: int = 0,
    num_partitions: int = 1,
    explain: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> pd.DataFrame:
    chosen = chosen_search(locals())
    given = table, sequences, metadata, column, subject_column, covariates
    job = interval, partition, num_partitions, explain
    return validated(*given, chosen, folds, seed, threads, *job)[0]


def validated(
    table: Counts,
    sequences: Sequences,
    metadata: Metadata,
    column: str,
    subject_column: str | None,
    covariates: list | None,
    chosen: KernelSearch,
    folds: int,
    seed: int,
    threads: int,
    interval: float = INTERVAL,
    partition: int = 0,
    num_partitions: int = 1,
    explain: bool = True,
) -> tuple[pd.DataFrame, TraitModel | None]:
    """Return one job's part and, if it is to ``explain`` that, the model of all samples."""
    from q2_otukernel.core.gp.reliance import reliance
    from q2_otukernel.core.gp.validation import assign_folds, cross_validate
    from q2_otukernel.traits.explanation import Explanation

    with use_threads(threads):
        study = trait_study(
            table, sequences, metadata, column, subject_column, covariates, chosen
        )
        description = Trait.learn(study.values).description(interval)
        folds = _possible_folds(study, folds, subject_column)
        assigned = assign_folds(study.values, study.subjects, folds, seed)
        job = fingerprint(*_content(study), assigned, chosen, description, seed)
        part = Part(partition, num_partitions, job)
        own = range(partition, folds, num_partitions)
        results, model, explanation = [], None, None
        if explain:
            require_room(len(assigned), effects=True)
        if own or explain:
            found = cross_validate(study, chosen, assigned, own, interval, seed, explain)
            results, model = found.folds, found.model
            if model:
                explanation = Explanation.of(model, reliance(model, found.grams)).stored()
    frames = [result.predictions for result in results]
    predictions = pd.concat(frames) if frames else pd.DataFrame(columns=["fold"])
    if subject_column and frames:
        ids, columns = predictions.index.to_numpy(), [subject_column]
        names = metadata_columns(metadata, ids, columns, columns)
        predictions[SUBJECT] = names[subject_column].astype(str)
    predictions.attrs = {
        "part": asdict(part),
        "scores": [row for result in results for row in result.scores],
        "explanation": explanation,
        "description": {
            **description,
            "search": chosen.name,
            "seed": seed,
            "blended": chosen.blended,
            "average": chosen.average,
            "subject_column": subject_column,
            "covariates": list(study.covariates),
            "dropped": len(table.sample_ids) - len(assigned),
        },
    }
    return predictions, model


def _collate_trait_folds(parts: pd.DataFrame) -> (pd.DataFrame, pd.DataFrame):  # type: ignore[syntax]
    order = part_order([Part(**part.attrs["part"]) for part in parts])
    # A new frame has no attrs, which pandas would copy at every step.
    predictions = pd.concat([pd.DataFrame(parts[i]) for i in order if len(parts[i])])
    predictions = predictions.iloc[id_order(predictions.index.to_numpy())]
    predictions.attrs = parts[0].attrs["description"]
    scores = pd.DataFrame([row for part in parts for row in part.attrs["scores"]])
    return predictions, scores.sort_values(["fold", "model"], ignore_index=True)


def _possible_folds(study: Study, folds: int, subject_column: str | None) -> int:
    from q2_otukernel.core.gp.validation import fold_count

    units = int(study.subjects.max()) + 1
    if units < 2:
        raise InputError(
            f"Give samples of at least two subjects, or leave out subject_column: "
            f"{subject_column!r} is the same in all."
        )
    count = fold_count(study.values, study.subjects, folds)
    if units < folds:
        kind = "subjects" if subject_column else "samples"
        warn(f"There are only {units} {kind}, so there are {count} folds, not {folds}.")
    return count


def _content(study: Study) -> list[object]:
    table, matrix = study.table, study.table.matrix
    columns = (study.values, *(values for _, values in study.covariates.items()))
    return [
        *(table.sample_ids, matrix.data, matrix.indices.astype(np.int64)),
        *(matrix.indptr.astype(np.int64), study.sequences.letters, study.sequences.offsets),
        *(study.subjects, *(values.to_numpy() for values in columns)),
    ]
