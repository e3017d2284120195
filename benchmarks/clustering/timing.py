"""Time and memory."""

from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.clustering import peers
from benchmarks.clustering.inputs import Reads, biomarks, operons, real, simulated
from benchmarks.clustering.ours import measured, neighbors_of, scored
from benchmarks.harness import THREADS, Measurement, print_table, ratio
from q2_otukernel.core.clustering.methods import evaluate
from q2_otukernel.core.clustering.settings import METHODS
from q2_otukernel.core.neighbors.graph import Distance
from q2_otukernel.core.neighbors.links import Links
from q2_otukernel.core.neighbors.search import close_links
from q2_otukernel.core.threads import use_threads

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
    hard()


def hard() -> None:
    """Dense graphs, and long reads at wide cutoffs."""

    def rows() -> Iterator[list[object]]:
        genes = real("soils").subset(np.arange(3000), "genes")
        for name, reads, cutoff in (
            ("BioMarKs50k", biomarks(), 0.03),
            ("60,000 reads of 40 taxa", simulated(60_000, taxa=40), 0.03),
            ("3,000 whole genes", genes, 0.1),
            ("600 noisy operons", operons(600), 0.15),
        ):
            ours = measured(reads, cutoff=cutoff)
            with use_threads(THREADS):
                links = close_links(reads.sequences(), cutoff, Distance())
            start = [name, cutoff, f"{links.graph.pairs:,}", ours]
            # sumaclust would take many minutes over the long reads.
            others = [peers.sumaclust] if cutoff < 0.1 else []
            for peer in (peers.vsearch, *others):
                theirs = peer(reads, cutoff=cutoff)
                times = peer.__name__, theirs, ratio(theirs, ours)
                yield [*start, *times, ours.value["mcc"], _mcc(theirs, links)]

    header = ["Data", "Cutoff", "Close pairs", "Ours", "Peer", "Its time", "Speed-up"]
    print_table("Dense graphs and long reads", [*header, "Our MCC", "Its MCC"], rows())


def _mcc(peer: Measurement, links: Links) -> float:
    """Score a peer's OTUs, in which a read that it dropped is alone."""
    otus = peer.value.view(pd.Series).rename(lambda id_: id_.partition(";")[0])
    labels, _ = pd.factorize([otus.get(id_, id_) for id_ in links.ids])
    return evaluate(links.graph, labels).history["given"].reported()["mcc"]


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


def crowded() -> None:
    ours = measured(simulated(164_000, taxa=20), simulated(6000, taxa=20))
    row = ["164,000", f"{ours.value['tp'] + ours.value['fn']:,}", ours, ours.value["mcc"]]
    print_table(
        "Two billion close pairs", ["Unique reads", "Close pairs", "Ours", "MCC"], [row]
    )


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
