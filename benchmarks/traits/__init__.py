"""Trait models: speed and accuracy beside scikit-learn, honest scores, and the paper."""

from benchmarks.traits import accuracy, honesty, likelihoods, paper, timing

SUITES = {
    "speed": timing.speed,
    "scale": timing.scale,
    "folds": timing.folds,
    "classes": accuracy.classes,
    "numbers": accuracy.numbers,
    "fresh": accuracy.fresh,
    "likelihoods": likelihoods.likelihoods,
    "nulls": honesty.nulls,
    "shallow": honesty.shallow,
    "coverage": honesty.coverage,
    "trimming": accuracy.trimming,
    "published": paper.published,
    "simulation": paper.simulation,
}
