"""Input past each kind of limit, under a cap on memory and time."""

import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from qiime2 import Artifact, Metadata

from benchmarks.clustering.inputs import simulated
from benchmarks.everywhere import studies
from benchmarks.everywhere.cases import Case
from benchmarks.everywhere.runs import QIIME, command_of, make_files
from benchmarks.harness import measure_command, print_table
from q2_otukernel.core.sequences.encoding import Sequences

_CAPS = ["prlimit", f"--as={4 * 2**30}", "timeout", 60]
_TRAIT, _GROUP = {"column": "trait"}, {"column": "group"}


def _with_a_genome() -> studies.Study:
    table, sequences = studies.real("moving-pictures")
    first, *rest = sequences.texts()
    return table, Sequences.of(sequences.ids, [first * (5_000_000 // len(first)), *rest])


def _dense() -> studies.Study:
    return studies.viewed(simulated(164_000, 20).artifacts())


_PAST_LIMITS = {
    "A sequence of 5 million bases": (
        _with_a_genome,
        [
            Case("cluster_features_de_novo"),
            Case("harmonize_features"),
            Case("classify", files={"reads": "sequences"}),
            Case("compare_communities", _GROUP),
            Case("beta_string_kernel"),
            Case("fit_trait_model", _TRAIT),
        ],
    ),
    "164,000 reads of 20 taxa": (
        _dense,
        [Case("find_neighbors"), Case("string_kernel")],
    ),
    "60,000 samples": (
        partial(studies.many_samples, 200),
        [
            Case("beta_string_kernel"),
            Case("mmd_test", _GROUP),
            Case("mmd_scan", _GROUP),
            Case("compare_communities", _GROUP),
            Case("beta_clade_kernel"),
            Case("fit_trait_model", _TRAIT),
            Case("cross_validate_traits", _TRAIT),
        ],
    ),
    "24,000 samples, which need more than the cap": (
        partial(studies.many_samples, 80),
        [
            Case("beta_string_kernel"),
            Case("mmd_test", _GROUP),
            Case("fit_trait_model", _TRAIT),
        ],
    ),
    "A small study": (
        partial(studies.real, "moving-pictures"),
        [
            Case("find_neighbors", {"cutoff": 0.97}),
            Case("string_kernel", {"kernel": "mismatch", "k": 30}),
            Case("simulate_groups", {"samples_per_group": 10**9}),
            Case("mmd_power", {"sample_sizes": [5000], "replicates": 100_000}),
        ],
    ),
}


def _save_header_of_distances(folder: Path) -> None:
    """Stand in for a matrix of gigabytes, which is refused at its first line."""
    ids = Metadata.load(str(folder / "metadata.tsv")).ids
    path = folder / "distances.tsv"
    path.write_text("\t".join(["", *ids]) + "\n" + "\t".join([ids[0], *"0" * len(ids)]))
    Artifact.import_data("DistanceMatrix", str(path)).save(str(folder / "distance_matrix"))


def limits() -> None:
    def rows() -> Iterator[list[str]]:
        for number, (name, (build, cases)) in enumerate(_PAST_LIMITS.items()):
            folder = studies.save(f"limits{number}", build)
            _save_header_of_distances(folder)
            for case in cases:
                make_files(case.inputs.values(), folder)
                command = [*_CAPS, QIIME, *command_of(case, {})]
                run = measure_command(command, cwd=folder, tolerated=[1, 124])
                yield [name, str(case), str(run), _error_of(run.errors)]

    print_table("Past a limit", ["Input", "Case", "Time and memory", "Message"], rows())


def _error_of(printed: str) -> str:
    message = printed.partition("Plugin error from otukernel:")[2].partition("Debug info")[
        0
    ]
    return textwrap.shorten(message, 80, placeholder=" ...") or "Not refused"
