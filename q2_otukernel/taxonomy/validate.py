"""The steps of cross-validate-classifiers."""

from dataclasses import asdict
from itertools import product

import numpy as np
import pandas as pd

from q2_otukernel.common.notes import warn, warn_ignored
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.partitions import Part, fingerprint, part_order
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.methods import CONFIDENCE, METHODS, QUICK_METHODS
from q2_otukernel.core.taxonomy.model import NOVEL_SHARE
from q2_otukernel.core.taxonomy.validation import (
    LOWEST,
    TALLIES,
    Protocol,
    held_out_reads,
    tally_jobs,
)
from q2_otukernel.core.threads import use_threads
from q2_otukernel.taxonomy.actions import usable_references, warn_unused


def _cross_validate_classifiers_part(
    reference_reads: Sequences,
    reference_taxonomy: Lineages,
    methods: list[str] | None = None,
    word_lengths: list[int] | None = None,
    folds: int = 10,
    leave_out: str = "sequences",
    fragment_length: int | None = None,
    forward_primer: str | None = None,
    reverse_primer: str | None = None,
    primer_mismatches: int = 0,
    confidence: float | None = None,
    novel_share: float = NOVEL_SHARE,
    priors: str = "flat",
    components: int = 0,
    threads: int = 1,
    seed: int = 0,
    num_partitions: int = 1,
    partition: int = 0,
) -> pd.DataFrame:
    if confidence is None:
        confidence = CONFIDENCE if leave_out == "taxa" else 0.0
    protocol = Protocol(
        folds=folds,
        leave_out=leave_out,
        fragment_length=fragment_length,
        forward_primer=forward_primer,
        reverse_primer=reverse_primer,
        primer_mismatches=primer_mismatches,
        confidence=confidence,
        novel_share=novel_share,
        priors=priors,
        components=components,
        seed=seed,
    )
    chosen = [method for method in METHODS if method in (methods or QUICK_METHODS)]
    lengths = sorted(set(word_lengths or [8]))
    warn_unused(
        chosen,
        lengths,
        with_confidence=confidence > 0,
        novel_share=novel_share,
        priors=priors,
        components=components,
    )
    if primer_mismatches and not protocol.primers:
        warn_ignored({"primer_mismatches": primer_mismatches}, "no primers were given")
    pairs = list(product(range(folds), chosen))[partition::num_partitions]
    with use_threads(threads):
        sequences, taxonomy = usable_references(reference_reads, reference_taxonomy, chosen)
        data = sequences.letters, sequences.offsets, taxonomy.lineages
        part = Part(
            partition, num_partitions, fingerprint(*data, chosen, lengths, protocol)
        )
        jobs = [(*pair, k) for pair in pairs for k in lengths]
        held_out = held_out_reads(sequences, protocol)
        untested = np.delete(sequences.ids, held_out[1])
        if len(untested):
            warn(
                f"{len(untested):,} of {len(sequences):,} reference sequences lack a "
                f"primer's site, and were trained on but not tested: {quoted(untested)}. "
                "A higher primer_mismatches finds more sites.",
                untested,
            )
        tallies = tally_jobs(sequences, taxonomy, held_out, jobs, protocol)
    tallies.attrs = {
        "part": asdict(part),
        "protocol": asdict(protocol),
        "untested": len(untested),
    }
    return tallies


def _collate_classifier_folds(parts: pd.DataFrame) -> pd.DataFrame:
    part_order([Part(**part.attrs["part"]) for part in parts])
    tallies = pd.concat([part for part in parts if len(part)])
    tallies["method"] = pd.Categorical(tallies["method"], list(METHODS))
    scores = _summed(tallies, ["level", "rank"]).drop(columns="level")
    by_size = _summed(
        tallies[(tallies["rank"] == LOWEST) & (tallies["known"] > 0)], ["size"]
    )
    scores.attrs = {
        "protocol": parts[0].attrs["protocol"],
        "untested": parts[0].attrs.get("untested"),
        "by_size": by_size[["method", "word_length", "size", "known", "error"]].to_dict(
            "list"
        ),
    }
    return scores


def _summed(tallies: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    keys = ["method", "word_length", *keys]
    sums = (
        tallies.groupby(keys, observed=True)[TALLIES].sum().reset_index().sort_values(keys)
    )
    errors = (sums["wrong"] + sums["unnamed"]) / sums["known"]
    return sums.assign(error=errors).astype({"method": object}).reset_index(drop=True)


def _summarize_classifier_scores(output_dir: str, scores: pd.DataFrame) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.taxonomy.report import validation_sections

    render(output_dir, "Cross-validation of classifiers", validation_sections(scores))
