"""Trait models: speed, accuracy beside a random forest, and the paper's studies."""

from benchmarks.traits import accuracy, paper, timing

SUITES = {
    "speed": timing.speed,
    "scale": timing.scale,
    "accuracy": accuracy.tasks,
    "trimming": accuracy.trimming,
    "published": paper.published,
    "simulation": paper.simulation,
}
