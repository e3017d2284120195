"""The confusion matrix of pairs of features, and the metrics of it.

A pair is close or far, and together in one OTU or apart:

                together   apart
        close      TP       FN
        far        FP       TN

A ratio whose denominator is zero counts as zero. MCC is therefore 0 when no pair
is close, or every pair is. This module needs no compiler; loops compile ``score``.
"""

import math
from typing import NamedTuple

METRICS = (
    *("mcc", "f1score", "accuracy", "sens", "spec", "ppv", "npv", "fdr"),
    *("tptn", "fpfn", "tp", "tn", "fp", "fn"),
)
MCC, F1SCORE, ACCURACY, SENS, SPEC, PPV, NPV, FDR, TPTN, FPFN, TP, TN, FP, FN = range(14)


class Confusion(NamedTuple):
    """A clustering's count of OTUs and its confusion matrix."""

    otus: int
    tp: int
    tn: int
    fp: int
    fn: int

    def score(self, metric: int) -> float:
        close, far = float(self.tp + self.fn), float(self.tn + self.fp)
        return score(metric, float(self.tp), float(self.fp), close, far)

    def reported(self) -> dict[str, float]:
        """Return the counts and metrics under mothur's column names."""
        return self._asdict() | {
            "sensitivity": self.score(SENS),
            "specificity": self.score(SPEC),
            "ppv": self.score(PPV),
            "npv": self.score(NPV),
            "fdr": 1 - self.score(FDR),
            "accuracy": self.score(ACCURACY),
            "mcc": self.score(MCC),
            "f1score": self.score(F1SCORE),
        }


def score(metric: int, tp: float, fp: float, close: float, far: float) -> float:
    """Return a metric in the form that is maximised, so 1 - x for rates of error.

    The counts are floats, because MCC's product overflows 64-bit integers.
    """
    fn, tn, pairs = close - tp, far - fp, close + far
    if metric == MCC:
        top, bottom = tp * tn - fp * fn, math.sqrt((tp + fp) * (tn + fn) * close * far)
    elif metric == F1SCORE:
        top, bottom = 2 * tp, 2 * tp + fp + fn
    elif metric == SENS:
        top, bottom = tp, close
    elif metric == SPEC:
        top, bottom = tn, far
    elif metric == PPV:
        top, bottom = tp, tp + fp
    elif metric == NPV:
        top, bottom = tn, tn + fn
    elif metric == FDR:
        return 1 - fp / (tp + fp) if tp + fp else 1.0
    elif metric == TP:
        top, bottom = tp, pairs
    elif metric == TN:
        top, bottom = tn, pairs
    elif metric == FP:
        top, bottom = pairs - fp, pairs
    elif metric == FN:
        top, bottom = pairs - fn, pairs
    else:  # accuracy, tptn and fpfn are one metric
        top, bottom = tp + tn, pairs
    return top / bottom if bottom else 0.0
