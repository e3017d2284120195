"""Kernel tests: speed, power, false positives, vegan, and the paper's study."""

from benchmarks.mmd import calibration, paper, planning, power, timing, vegan

SUITES = {
    "speed": timing.speed,
    "scale": timing.scale,
    "power": power.run,
    "designs": calibration.by_design,
    "depths": calibration.by_depth,
    "vegan": vegan.run,
    "paper": paper.run,
    "planning": planning.run,
}
