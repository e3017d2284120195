"""Benchmarks of the string kernels."""

from benchmarks.kernels import defaults, timing

SUITES = {
    "speed": timing.speed,
    "scale": timing.scale,
    "long-words": timing.long_words,
    "power": defaults.power,
    "unifrac": defaults.unifrac,
    "depth": defaults.depth,
}
