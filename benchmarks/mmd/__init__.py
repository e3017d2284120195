"""Kernel tests: speed, false positives, agreement with vegan, and the paper's study."""

from benchmarks.mmd import calibration, paper, timing, vegan

SUITES = {
    "speed": timing.speed,
    "scale": timing.scale,
    "calibration": calibration.run,
    "vegan": vegan.run,
    "paper": paper.run,
}
