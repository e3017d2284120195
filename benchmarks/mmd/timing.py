"""The test beside PERMANOVA, and the actions on large inputs."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from benchmarks.harness import (
    DATA,
    ROOT,
    THREADS,
    load,
    measure_call,
    measure_command,
    print_table,
    ratio,
    scratch,
    study,
)
from benchmarks.kernels.timing import simulated_study
from benchmarks.mmd.support import mmd_test
from q2_otukernel.common.example_data import action, import_file
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.threads import use_threads

SAMPLES, PERMUTATIONS = 2_000, 9_999
LARGE = "3,000 samples x 100,000 features, simulated"
CURRENT_PYTHON = ROOT / ".venv-current" / "bin" / "python"


def speed() -> None:
    python = CURRENT_PYTHON
    if not python.exists():
        print("Run `make env-current` for the newer scikit-bio. Using the installed one.")
        python = Path(sys.executable)
    header = ["Groups", "Ours", "Our p", "scikit-bio", "PERMANOVA", "Its p", "Ratio"]
    print_table("MMD against PERMANOVA", header, _against_permanova(python))


def _against_permanova(python: Path) -> Iterator[list[object]]:
    path = scratch() / "distances.npy"
    np.save(path, _distances(SAMPLES))
    for groups in (2, 10):
        ours = measure_call(_core, groups, repeats=5, summarize=attrgetter("p_value"))
        peer = measure_command(
            [python, Path(__file__).with_name("permanova.py"), path, groups, PERMUTATIONS],
            env={**os.environ, "OMP_NUM_THREADS": str(THREADS)},
        )
        version, seconds, p_value = peer.value.split()
        peer = replace(peer, seconds=float(seconds))
        yield [groups, ours, ours.value, version, peer, float(p_value), ratio(peer, ours)]


def _distances(samples: int) -> np.ndarray:
    return squareform(pdist(np.random.default_rng(0).normal(size=(samples, 20))))


def _core(groups: int) -> Callable[[], Any]:
    distances, labels = _distances(SAMPLES), np.arange(SAMPLES) % groups

    def call() -> Any:
        with use_threads(THREADS):
            return mmd_test(distances, labels, permutations=PERMUTATIONS)

    return call


def scale() -> None:
    designs = {
        "2 groups": {"column": "two"},
        "10 groups and their 45 pairs": {"column": "ten"},
        "a number, rbf": {"column": "number", "sample_kernel": "rbf"},
        "pairs of samples": {"column": "two", "subject_column": "pair"},
        "a mixed design": {"column": "two", "subject_column": "family"},
        "a covariate of 10 levels": {"column": "number", "covariates": ["ten"]},
    }
    sizes = (500, 5_000)
    rows = (
        [name, *(measure_call(_test, n, options, repeats=1) for n in sizes)]
        for name, options in designs.items()
    )
    print_table("mmd-test by design", ["Design", *(f"{n:,} samples" for n in sizes)], rows)
    jobs = {
        "mmd-scan on mackerel: 48,578 features, 1,522 samples, 8 word lengths": _scan,
        "simulate-groups on mackerel, with a random tree: 1,000 samples": _simulate,
        "mmd-power on moving-pictures: 759 features, 2,000 studies": _power,
    }
    rows = ([name, measure_call(job, repeats=1)] for name, job in jobs.items())
    print_table("Scans and simulations", ["Job", "Time and memory"], rows)


def whole_studies() -> None:
    designs = {
        "moving-pictures": {"column": "body-site"},
        "udca": {
            "column": "treatmentgroup",
            "interaction": "visit",
            "subject_column": "host_subject_id",
        },
        "mackerel": {"column": "sample_type"},
        LARGE: {"column": "group"},
    }
    actions = ["beta_clade_kernel", "compare_communities", "compare_features"]
    rows = (
        [name, *(measure_call(_whole, each, name, design, repeats=1) for each in actions)]
        for name, design in designs.items()
    )
    header = ["Study", *(each.replace("_", "-") for each in actions)]
    print_table("From a table and its sequences", header, rows)


def _whole(action_id: str, name: str, design: dict[str, str]) -> Callable[[], Any]:
    from qiime2 import Metadata

    if name == LARGE:
        inputs = simulated_study(3_000, 100_000)
        ids = pd.Index(inputs["table"].view(Counts).sample_ids, name="id")
        metadata = Metadata(pd.DataFrame({"group": ["a", "b"] * 1_500}, ids))
    else:
        inputs, metadata = study(name), Metadata.load(str(DATA / name / "metadata.tsv"))
    if action_id == "beta_clade_kernel":
        inputs |= {"drop_shallow": True}
    else:
        inputs |= {"metadata": metadata, **design}
    return lambda: action(action_id)(**inputs, threads=THREADS)


def _test(samples: int, options: dict[str, Any]) -> Callable[[], Any]:
    from qiime2 import Metadata
    from skbio import DistanceMatrix

    order, rng = np.arange(samples), np.random.default_rng(0)
    ids = pd.Index([f"s{i:05}" for i in order], name="id")
    path = scratch() / f"distances_{samples}.tsv"
    if not path.exists():
        DistanceMatrix(_distances(samples), ids).write(str(path))
    codes = {
        "two": order % 2,
        "ten": order % 10,
        "pair": order // 2,
        "family": rng.integers(samples // 2, size=samples),
    }
    frame = "label" + pd.DataFrame(codes, ids).astype(str)
    metadata = Metadata(frame.assign(number=rng.normal(size=samples)))
    matrix = import_file("DistanceMatrix", path)
    return lambda: action("mmd_test")(matrix, metadata, **options, threads=THREADS)


def _scan() -> Callable[[], Any]:
    from qiime2 import Metadata

    inputs = study("mackerel")
    table = inputs["table"].view(Counts)
    inputs["table"] = _with_reads(table)
    labels = np.array(["a", "b"], object)[np.arange(len(table.sample_ids)) % 2]
    metadata = Metadata(
        pd.DataFrame({"group": labels}, pd.Index(table.sample_ids, name="id"))
    )
    return lambda: action("mmd_scan")(
        **inputs, metadata=metadata, column="group", threads=THREADS
    )


def _with_reads(table: Counts) -> Any:
    from qiime2 import Artifact

    kept = table.take_samples(np.flatnonzero(table.sample_totals))
    return Artifact.import_data("FeatureTable[Frequency]", kept)


def _simulate() -> Callable[[], Any]:
    table = load("FeatureTable[Frequency]", "mackerel/table.biom").view(Counts)
    rng, clades = np.random.default_rng(0), table.feature_ids.tolist()
    while len(clades) > 1:
        pair = [clades.pop(rng.integers(len(clades))) for _ in range(2)]
        clades.append(f"({','.join(f'{each}:{rng.exponential():.5f}' for each in pair)})")
    path = scratch() / "random_tree.nwk"
    path.write_text(f"{clades[0]};")
    inputs = _with_reads(table), import_file("Phylogeny[Rooted]", path)
    return lambda: action("simulate_groups")(
        *inputs, samples_per_group=500, threads=THREADS
    )


def _power() -> Callable[[], Any]:
    inputs = study("moving-pictures")
    tree = load("Phylogeny[Rooted]", "moving-pictures/tree.nwk")
    return lambda: action("mmd_power")(**inputs, phylogeny=tree, threads=THREADS)
