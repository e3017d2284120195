"""Time and memory of the string kernels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qiime2 import Artifact
from qiime2.sdk import PluginManager
from scipy import sparse

from benchmarks.harness import THREADS, load, measure_call, print_table, study
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.ids import as_ids
from q2_otukernel.core.kernels.description import Kernel, paper_grid
from q2_otukernel.core.kernels.similarity import similarities
from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.threads import use_threads

PAPERS_FEATURES = 1189
KEBABS_SECONDS = {
    Kernel("spectrum", 10): 1.8,
    Kernel("spectrum", 30): 1.7,
    Kernel("gappy-pair", 5, gaps=3): 5.4,
    Kernel("mismatch", 7, 1): 94,
    Kernel("mismatch", 10, 2): 5100,
    Kernel("mismatch", 12, 3): 41 * 3600,
}
FEATURES_A_SAMPLE = 300


def _action(name: str) -> Any:
    return PluginManager().plugins["otukernel"].actions[name]


def _v4(count: int) -> Sequences:
    """Return real V4 regions and, when they run out, copies with 1% of bases redrawn."""
    real = load("FeatureData[Sequence]", "greengenes/v4.fasta.gz").view(Sequences)
    copies = real.take(np.arange(count) % len(real))
    letters, rng = np.frombuffer(copies.letters, np.uint8).copy(), np.random.default_rng(0)
    redrawn = len(real.letters) + np.flatnonzero(
        rng.random(max(len(letters) - len(real.letters), 0)) < 0.01
    )
    letters[redrawn] = rng.choice(list(b"ACGT"), len(redrawn))
    ids = as_ids(f"f{row}" for row in range(count))
    return Sequences(ids, letters.tobytes(), copies.offsets)


def simulated_study(samples: int, features: int) -> dict[str, Artifact]:
    """Draw each sample's features with chances that fall as 1 / rank."""
    rng, sequences = np.random.default_rng(0), _v4(features)
    chances = rng.permutation(1 / np.arange(10, features + 10))
    rows = np.repeat(np.arange(samples), FEATURES_A_SAMPLE)
    columns = rng.choice(features, len(rows), p=chances / chances.sum())
    reads = np.ceil(rng.lognormal(2, 1.5, len(rows)))
    matrix = sparse.csr_matrix((reads, (rows, columns)), (samples, features))
    table = Counts(as_ids(f"s{row}" for row in range(samples)), sequences.ids, matrix)
    return {
        "table": Artifact.import_data("FeatureTable[Frequency]", table),
        "sequences": Artifact.import_data("FeatureData[Sequence]", sequences),
    }


def _matrices(kernels: list[Kernel], threads: int) -> Callable[[], None]:
    sequences = _v4(PAPERS_FEATURES)

    def compute() -> None:
        with use_threads(threads):
            for each in similarities(kernels, sequences):
                each.matrix()

    return compute


def _distances(source: str | tuple[int, int], options: dict[str, Any]) -> Callable[[], Any]:
    inputs = study(source) if isinstance(source, str) else simulated_study(*source)
    return partial(_action("beta_string_kernel"), **inputs, **options, threads=THREADS)


def _matrix(features: int) -> Callable[[], Any]:
    sequences = Artifact.import_data("FeatureData[Sequence]", _v4(features))
    return partial(_action("string_kernel"), sequences, threads=THREADS)


def _heat_map(features: int) -> Callable[[], Any]:
    return partial(_action("plot_string_kernel"), *_matrix(features)())


def _distance_rows(jobs: list[tuple[Any, ...]], **how: Any) -> Iterator[list[object]]:
    for source, kernel, transform in jobs:
        options = {
            "kernel": kernel.name,
            "k": kernel.k,
            "mismatches": kernel.mismatches,
            "gaps": kernel.gaps,
            "transform": transform,
            "sampling_depth": 0,
        }
        name = source if isinstance(source, str) else "{:,} x {:,}".format(*source)
        yield [name, kernel, transform, measure_call(_distances, source, options, **how)]


def speed() -> None:
    def rows() -> Iterator[list[object]]:
        for kernel, seconds in KEBABS_SECONDS.items():
            ours = measure_call(_matrices, [kernel], 1)
            yield [kernel, f"{seconds:,} s", ours, f"{seconds / ours.seconds:,.0f}x"]
        grid = measure_call(_matrices, paper_grid(), THREADS, repeats=1, warm=False)
        yield [f"all 159, on {THREADS} threads", "", grid, ""]

    print_table("Similarity matrices", ["Kernel", "kebabs", "Ours", "Ratio"], rows())
    default = Kernel("spectrum", 30)
    jobs = [
        ("moving-pictures", default, "relative"),
        ("pacbio", default, "relative"),
        ("mackerel", default, "relative"),
        ("mackerel", default, "clr"),
        ("mackerel", Kernel("spectrum", 8), "relative"),
        ("mackerel", Kernel("gappy-pair", 5, gaps=3), "relative"),
        ("mackerel", Kernel("mismatch", 7, 1), "relative"),
    ]
    header = ["Study", "Kernel", "Transform", "Ours"]
    print_table("Distances between samples", header, _distance_rows(jobs, repeats=1))


def long_words() -> None:
    jobs = [
        ((300, features), Kernel("mismatch", k, m), "relative")
        for k, m, features in ((12, 1, 10_000), (12, 1, 30_000), (15, 5, 10_000))
    ]
    header = ["Samples x features", "Kernel", "Transform", "Ours"]
    print_table("Long mismatch words", header, _distance_rows(jobs, repeats=1, warm=False))


def scale() -> None:
    default, once = Kernel("spectrum", 30), {"repeats": 1, "warm": False}
    jobs = [
        ((1000, 10_000), default, "relative"),
        ((1000, 100_000), default, "relative"),
        ((10_000, 100), default, "relative"),
        ((10_000, 100_000), default, "relative"),
        ("mackerel", Kernel("mismatch", 10, 2), "relative"),
        ((1000, 10_000), Kernel("mismatch", 12, 3), "relative"),
        ("pacbio", Kernel("mismatch", 12, 3), "relative"),
    ]
    header = ["Samples x features", "Kernel", "Transform", "Ours"]
    print_table("Distances in large studies", header, _distance_rows(jobs, **once))
    print_table(
        "Large similarity matrices",
        ["Features", "string-kernel", "plot-string-kernel"],
        (
            [f"{n:,}", *(measure_call(job, n, **once) for job in (_matrix, _heat_map))]
            for n in (1000, 10_000)
        ),
    )
