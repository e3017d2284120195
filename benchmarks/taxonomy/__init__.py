"""The classifiers beside mothur, sintax, dada2 and q2-feature-classifier."""

from benchmarks.taxonomy import accuracy, calibration, holdout, species, tails, timing

SUITES = {
    "speed": timing.speed,
    "references": timing.references,
    "scale": timing.scale,
    "plsnn": timing.plsnn,
    "holdout": holdout.holdout,
    "folds": accuracy.folds,
    "projection": accuracy.projection,
    "mocks": accuracy.mocks,
    "tax-credit": species.tax_credit,
    "tails": tails.tails,
    "calibration": calibration.calibration,
    "ragged": calibration.ragged,
}
