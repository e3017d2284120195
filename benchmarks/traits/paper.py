"""The string-kernel paper's results: its folds on vaginal pH, and its simulation."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, THREADS, print_table, study
from benchmarks.mmd.pilot import STUDY, pilot
from benchmarks.traits.tasks import PH
from q2_otukernel.common.inputs import sequences_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.gp.candidates import CLEAR_EVIDENCE, KernelSearch
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.gp.trait import INTERVAL
from q2_otukernel.core.gp.validation import assign_folds, cross_validate
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.simulation.studies import simulate_trait
from q2_otukernel.core.threads import use_threads

SAMPLES, REPLICATES, EPSILON = 200, 20, 0.1
TRAITS = {
    "number, noise 0.3": {"noise_variance": 0.3},
    "number, noise 0.6": {"noise_variance": 0.6},
    "binary, noise 0.1": {"noise_variance": 0.1, "binary": True},
}


def scores(
    data: Study, search: KernelSearch, folds: int, chosen: range, seed: int
) -> pd.DataFrame:
    assigned = assign_folds(data.values, data.subjects, folds, seed)
    with use_threads(THREADS):
        results = cross_validate(data, search, assigned, chosen, INTERVAL, seed).folds
    return pd.DataFrame([row for result in results for row in result.scores])


def published() -> None:
    ours = scores(PH.load(), KernelSearch.paper(), 10, range(10), 12345).set_index(
        ["model", "fold"]
    )
    theirs = pd.read_csv(
        DATA / "ravel/published-folds.csv", index_col=["model", "fold_idx"]
    )

    def beside(model: str, fold: int, column: str) -> str:
        return " / ".join(f"{each[column][model, fold]:.3f}" for each in (ours, theirs))

    cells = list(product(("linear", "string"), ("lml", "lpd")))
    print_table(
        "The published folds",
        ["Fold", *(f"{model} {column.upper()}" for model, column in cells), "Our kernel"],
        (
            [fold, *(beside(m, fold, c) for m, c in cells), ours["kernel"]["string", fold]]
            for fold in range(10)
        ),
    )


def simulated(samples: int, seed: int, **options: object) -> Study:
    rng, known = np.random.default_rng(seed), pilot().table
    community, clusters = pilot().community.shuffled(rng), pilot().partition(EPSILON)
    drawn = simulate_trait(community, clusters, samples, rng, **options)
    ids = as_ids(f"s{i:05}" for i in range(samples))
    values = pd.Series(drawn.trait, pd.Index(ids, name="id"), name="trait")
    return Study(
        Counts(ids, known.feature_ids, drawn.counts),
        sequences_of(known, study(STUDY)["sequences"].view(Sequences)),
        values.astype(str) if options.get("binary") else values,
        np.arange(samples),
        pd.DataFrame(index=values.index),
    )


def simulation() -> None:
    grid = KernelSearch.paper()
    searches = {
        "auto": KernelSearch.auto(),
        "paper": replace(grid, candidates=grid.candidates[::8]),
    }

    def rows() -> Iterator[list[object]]:
        for (name, options), scenario in product(TRAITS.items(), (1, 2)):
            studies = [
                simulated(SAMPLES, seed, phylogenetic=scenario == 1, **options)
                for seed in range(REPLICATES)
            ]
            for search_name, search in searches.items():
                table = pd.concat(scores(each, search, 5, range(1), 0) for each in studies)
                linear, string = (each for _, each in table.groupby("model"))
                factors = string["log_bayes_factor"]
                gains = [
                    string[c].to_numpy() - linear[c].to_numpy() for c in ("lml", "lpd")
                ]
                yield [
                    *(name, scenario, search_name),
                    *(f"{np.median(each):.1f}" for each in (*gains, factors)),
                    f"{(factors > CLEAR_EVIDENCE).sum()} of {REPLICATES}",
                ]

    header = [
        "Trait",
        "Scenario",
        "Search",
        "Objective gain",
        "LPD gain",
        "Log Bayes factor",
    ]
    print_table("The verdict on phylogeny", [*header, "Follows phylogeny"], rows())
