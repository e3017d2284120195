"""Time and memory."""

import time
from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np

from benchmarks.clustering import peers
from benchmarks.clustering.inputs import Reads, real, simulated
from benchmarks.clustering.ours import de_novo, measured, neighbors_of, scored
from benchmarks.harness import print_table, ratio
from q2_otukernel.core.clustering.settings import METHODS
from q2_otukernel.core.errors import InputError

SHORT_READS = ("mouse-reads", "seaweed", "mackerel", "greengenes/v4")
LONG_READS = ("pacbio", "fungi-its")
SIMULATED_SIZES = (62_500, 250_000, 1_000_000)
SAMPLE_SIZES = (2_500, 5_000, 10_000)


def speed() -> None:
    def rows() -> Iterator[list[object]]:
        ratios = []
        runs = [(name, peers.vsearch) for name in SHORT_READS + LONG_READS]
        for name, peer in [*runs, ("mouse-reads, aligned", peers.mothur)]:
            reads = real(name)
            ours, theirs = measured(reads), peer(reads)
            their_mcc = scored(theirs.value, neighbors_of(reads))["mcc"]
            ratios.append(theirs.seconds / ours.seconds)
            times = ours, peer.__name__, theirs, ratio(theirs, ours)
            yield [name, *times, ours.value["mcc"], their_mcc]
            if name == SHORT_READS[-1]:
                mean = f"{geometric_mean(ratios):.1f}x"
                yield ["geometric mean of those", "", "vsearch", "", mean, "", ""]

    header = ["Data", "Ours", "Peer", "Its time", "Speed-up", "Our MCC", "Its MCC"]
    print_table("Clustering speed", header, rows())


def scale() -> None:
    small = simulated(3000)

    def rows() -> Iterator[list[object]]:
        previous = None
        for size in SIMULATED_SIZES:
            ours = measured(simulated(size), small)
            now = np.log([size, ours.seconds])
            power = "" if previous is None else f"{np.divide(*(now - previous)[::-1]):.2f}"
            pairs = ours.value["tp"] + ours.value["fn"]
            yield [f"{size:,}", f"{pairs:,}", ours, power, ours.value["mcc"]]
            previous = now

    header = ["Unique reads", "Close pairs", "Ours", "Exponent of growth", "MCC"]
    print_table("Clustering a million reads", header, rows())
    header = ["Unique reads", "Seconds", "Outcome"]
    print_table("A job that is too large", header, [_too_large(164_000, taxa=20)])


def _too_large(size: int, taxa: int) -> list[object]:
    call, start = de_novo(simulated(size, taxa), {}, None), time.perf_counter()
    try:
        call()
        outcome = "Finished."
    except InputError as error:
        outcome = str(error).partition(". ")[2]
    return [f"{size:,}", time.perf_counter() - start, outcome]


def methods() -> None:
    """Repeat the OptiClust paper's comparison of methods."""

    def rows(reads: Reads) -> Iterator[list[object]]:
        options = {"opticlust, refined": {}} | {name: {"method": name} for name in METHODS}
        options["opticlust"] = {"refine": False}
        options["opticlust from one OTU"] = {"initialize": "oneotu", "refine": False}
        for name, chosen in options.items():
            ours = measured(reads, reads.sample(500), **chosen)
            yield [f"ours: {name}", f"{ours.value['otus']:,}", ours.value["mcc"], ours]
        neighbors = neighbors_of(reads)
        distances = peers.exported_distances(neighbors)
        for name, peer in {
            "mothur, given our distances": lambda each: peers.mothur_cluster(
                each, distances
            ),
            "vsearch, by distance": peers.vsearch,
            "vsearch, by abundance": peers.vsearch_by_abundance,
            "swarm, fastidious": peers.swarm,
            "sumaclust": peers.sumaclust,
        }.items():
            theirs = peer(reads)
            score = scored(theirs.value, neighbors)
            yield [name, f"{score['otus']:,}", score["mcc"], theirs]

    for name in SHORT_READS[:2]:
        header = ["Method", "OTUs", "MCC", "Time and memory"]
        print_table(f"Methods on {name}", header, rows(real(name)))


def growth() -> None:
    def rows() -> Iterator[list[object]]:
        for size in SAMPLE_SIZES:
            reads = real("mouse-reads, aligned").sample(size)
            yield [f"{size:,}", measured(reads), *(peer(reads) for peer in others)]

    others = peers.mothur, peers.vsearch, peers.swarm, peers.sumaclust
    header = ["Sequences", "Ours", *(peer.__name__ for peer in others)]
    print_table("Growth with size", header, rows())
