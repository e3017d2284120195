"""The steps of cross-validate-classifiers."""

from dataclasses import asdict
from itertools import product

import numpy as np
import pandas as pd

from q2_otukernel.common.framework import warn
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.partitions import Part, fingerprint, part_order
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.model import CONFIDENCE, METHODS, NOVEL_SHARE
from q2_otukernel.core.taxonomy.protocol import LOWEST, TALLIES, Protocol
from q2_otukernel.core.threads import use_threads
from q2_otukernel.taxonomy.fit import usable_references

_QUICK_METHODS = [method for method in METHODS if method != "plsnn"]


def cross_validate_classifiers_part(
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
    from q2_otukernel.core.taxonomy.validation import held_out_reads, tally_jobs

    if confidence is None:
        confidence = CONFIDENCE if leave_out == "taxa" else 0.0
    reads = fragment_length, forward_primer, reverse_primer, primer_mismatches
    protocol = Protocol(
        folds, leave_out, *reads, confidence, novel_share, priors, components, seed
    )
    chosen = [method for method in METHODS if method in (methods or _QUICK_METHODS)]
    lengths = sorted(set(word_lengths or [8]))
    pairs = list(product(range(folds), chosen))[partition::num_partitions]
    with use_threads(threads):
        sequences, taxonomy = usable_references(reference_reads, reference_taxonomy)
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
                "A higher primer_mismatches finds more sites."
            )
        tallies = tally_jobs(sequences, taxonomy, held_out, jobs, protocol)
    tallies.attrs = {
        "part": asdict(part),
        "protocol": asdict(protocol),
        "untested": len(untested),
    }
    return tallies


def collate_classifier_folds(parts: pd.DataFrame) -> pd.DataFrame:
    part_order([Part(**part.attrs["part"]) for part in parts])
    tallies = pd.concat([part for part in parts if len(part)])
    tallies["method"] = pd.Categorical(tallies["method"], METHODS)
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


def summarize_classifier_scores(output_dir: str, scores: pd.DataFrame) -> None:
    from q2_otukernel.common.page import render
    from q2_otukernel.taxonomy.report import validation_sections

    render(output_dir, "Cross-validation of classifiers", validation_sections(scores))
