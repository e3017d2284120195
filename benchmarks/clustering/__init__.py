"""Clustering beside vsearch, mothur, swarm and sumaclust."""

from benchmarks.clustering.accuracy import agreement, fit, quality
from benchmarks.clustering.merging import merging, reference, reference_speed
from benchmarks.clustering.timing import crowded, growth, hard, methods, scale, speed

SUITES = {
    suite.__name__: suite
    for suite in (
        speed,
        hard,
        scale,
        crowded,
        methods,
        growth,
        quality,
        agreement,
        fit,
        merging,
        reference,
        reference_speed,
    )
}
