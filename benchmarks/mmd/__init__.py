"""Kernel tests: speed, power, false positives, vegan, and the paper's study."""

from benchmarks.mmd import calibration, features, paper, planning, power, timing, vegan

SUITES = {
    "speed": timing.speed,
    "scale": timing.scale,
    "studies": timing.whole_studies,
    "power": power.run,
    "power-tiny": power.with_a_tiny_group,
    "designs": calibration.by_design,
    "tiny-groups": calibration.in_tiny_groups,
    "main-effects": calibration.by_main_effect,
    "depths": calibration.by_depth,
    "features-planted": features.by_planting,
    "features-splits": features.by_split,
    "features-designs": features.by_design,
    "features-scatter": features.by_scatter,
    "vegan": vegan.run,
    "paper": paper.run,
    "planning": planning.run,
    "planning-whole": planning.of_whole_studies,
}
