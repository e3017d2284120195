"""How good a table of predictions is: each measure, its interval and its baseline.

The baseline guesses from the observed values' own distribution. Where the predictions
come with those of the covariates alone, and these do better, they are the baseline.
"""

from dataclasses import asdict, astuple

import numpy as np
import pandas as pd

from q2_otukernel.core.gp.intervals import Estimate, Jackknife, ratio
from q2_otukernel.core.gp.trait import FEW_SUBJECTS, Trait

# A measure's estimate, and its baseline.
Rows = dict[str, tuple[Estimate, float]]
# Margins past these say nothing more.
_WIDEST_SLOPE, _WIDEST_R2 = 100.0, 1e6


def evaluate(
    predictions: pd.DataFrame,
    trait: Trait,
    subjects: np.ndarray,
    interval: float,
    cross_validated: bool,
    positive: str | None = None,
) -> pd.DataFrame:
    """Score ``predictions`` against their ``observed`` column; ``subjects`` count from 0.

    ``positive`` is the one of two classes that is to be detected, by default the last.
    """
    jackknife = Jackknife(subjects, cross_validated)
    if trait.classes:
        rows = _Classes(predictions, trait, jackknife, positive).rows(
            within_folds(predictions, subjects)
        )
    else:
        rows = _numbers(predictions, trait, jackknife, interval)
    records = [{**asdict(found), "baseline": baseline} for found, baseline in rows.values()]
    return pd.DataFrame(records, pd.Index(rows, name="measure"), dtype=float)


def within_folds(predictions: pd.DataFrame, subjects: np.ndarray) -> bool:
    """Say whether the AUC compares only samples that one model predicted."""
    if "fold" not in predictions or subjects.max() + 1 >= FEW_SUBJECTS:
        return False
    held = pd.crosstab(predictions["fold"], predictions["observed"]) > 0
    return bool((held[held.sum(axis=1) > 1].sum() > 1).all())


def roc_curve(
    truth: np.ndarray, chances: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of the ``folds``' ROC curves, each weighed by its pairs of samples.

    Its area is the AUC over the pairs that share a fold.
    """
    curves, pairs = [], []
    for own in folds == np.unique(folds)[:, None]:
        levels = np.unique(-chances[own], return_inverse=True)[1]
        x, y = (
            np.append(0, np.bincount(levels, kind[own]).cumsum())
            for kind in (~truth, truth)
        )
        if x[-1] and y[-1]:
            curves.append((x / x[-1], y / y[-1]))
            pairs.append(x[-1] * y[-1])
    # A curve rises straight up at a corner, so each is read just before and just after.
    corners = np.unique(np.concatenate([x for x, _ in curves]))
    places = np.sort(np.add.outer(corners, [-1e-9, 1e-9]), axis=None)
    return places, np.average([np.interp(places, *each) for each in curves], 0, pairs)


def coverage(predictions: pd.DataFrame) -> float:
    """Return the fraction of observed values that lie in their intervals."""
    return float(_inside(predictions).mean())


def _inside(predictions: pd.DataFrame) -> np.ndarray:
    return (
        predictions["observed"]
        .between(predictions["lower"], predictions["upper"])
        .to_numpy()
    )


def _numbers(
    predictions: pd.DataFrame, trait: Trait, jackknife: Jackknife, interval: float
) -> Rows:
    observed, predicted = predictions[["observed", "prediction"]].to_numpy().T
    errors, guess = predicted - observed, observed.mean() - observed
    variances, trivial = _covariances(jackknife, observed, observed), guess
    if adjusted := trait.baseline_columns[0] in predictions:
        alone = predictions[trait.baseline_columns[0]].to_numpy() - observed
        guess = min(guess, alone, key=lambda each: each @ each)
    squares = jackknife.mean(errors**2)
    left = jackknife.positive(ratio(squares, variances))
    r2 = Estimate(
        1 - left.value,
        max(1 - left.upper, min(1 - left.value, -_WIDEST_R2)),
        1 - left.lower,
    )
    rows = {"r2": (r2, 1 - (guess @ guess) / (trivial @ trivial))}
    if adjusted:
        before = variances if guess is trivial else jackknife.mean(guess**2)
        rows["r2_gain"] = (
            jackknife.plain(ratio(before - squares, variances), _WIDEST_R2),
            0.0,
        )
    widest = _WIDEST_SLOPE * np.abs([errors, trivial]).max()
    return rows | {
        "rmse": (jackknife.positive(np.sqrt(squares)), np.sqrt(np.mean(guess**2))),
        "mae": (jackknife.positive(jackknife.mean(abs(errors))), abs(guess).mean()),
        "bias": (jackknife.plain(jackknife.mean(errors), widest), 0.0),
        "calibration_slope": (_slope(jackknife, [observed], [predicted]), 1.0),
        "coverage": (jackknife.share(jackknife.mean(_inside(predictions))), interval),
    }


class _Classes:
    """Several classes are each scored against the rest, and those scores averaged."""

    def __init__(
        self,
        predictions: pd.DataFrame,
        trait: Trait,
        jackknife: Jackknife,
        positive: str | None,
    ) -> None:
        names = np.array(trait.classes, object)[:, None]
        self._names, self._jackknife = trait.classes, jackknife
        self._truth = predictions["observed"].to_numpy() == names
        self._called = predictions["prediction"].to_numpy() == names
        self._chances = predictions[trait.probability_columns].to_numpy().T
        self._shares = self._truth.mean(axis=1)
        self._present = np.flatnonzero(self._shares)
        self._scored = self._present
        if len(names) == 2:
            self._scored = np.array([trait.classes.index(positive or trait.classes[1])])
        self._folds = predictions.get("fold")
        self._alone = None
        if trait.baseline_columns[0] in predictions:
            self._alone = predictions[trait.baseline_columns].to_numpy().T

    def rows(self, within: bool) -> Rows:
        jackknife, truth, scored = self._jackknife, self._truth, self._scored
        found = self._measures(self._chances, self._called, within)
        baselines = self._guesses()
        guessed = np.square(self._shares[:, None] - truth).sum(axis=0) / 2
        guesses = {"auc": 0.5, "brier": jackknife.mean(guessed)}
        rows: Rows = {}
        # Each fold then compares about one subject with another, whatever their samples.
        few_pairs = within and jackknife.of_subjects(truth.argmax(axis=0))
        if self._alone is not None:
            called = self._alone.argmax(axis=0) == np.arange(len(truth))[:, None]
            alone = self._measures(self._alone, called, within)
            if "auc" in alone and self._folds is not None:
                # Samples with equal covariates differ only by the folds that lack them.
                # Pooling puts them in the wrong order, which would flatter the community.
                own = np.mean([self._auc_within(i, self._alone) for i in scored], axis=0)
                if own[0] > alone["auc"][0] and not np.isnan(own).any():
                    alone["auc"] = own
            for name, scores in alone.items():
                better = np.fmin if name == "brier" else np.fmax
                baselines[name] = better(baselines[name], scores[0])
        for name, scores in found.items():
            rows[name] = self._estimate(name, scores, few_pairs), baselines[name]
            if name in ("auc", "brier") and self._alone is not None:
                before = alone[name] if alone[name][0] == baselines[name] else guesses[name]
                gains = scores - before if name == "auc" else before - scores
                rows[f"{name}_gain"] = jackknife.plain(gains, 1), 0.0
        if "auc_gain" in rows and baselines["auc"] == 0.5:
            # Over a constant, the gain has the AUC's own interval, which is bounded.
            rows["auc_gain"] = Estimate(*np.subtract(astuple(rows["auc"][0]), 0.5)), 0.0
        chances = self._chances[scored]
        least = _calibrated_variance(jackknife, chances)
        slope = _slope(jackknife, list(1.0 * truth[scored]), list(chances), least)
        rows["calibration_slope"] = slope, 1.0
        if len(truth) == 2:
            errors = self._chances[scored[0]] - truth[scored[0]]
            rows["bias"] = jackknife.plain(jackknife.mean(errors), 1), 0.0
        # Each class's own measures come last.
        return dict(sorted(rows.items(), key=lambda row: ": " in row[0]))

    def _auc_within(self, i: int, chances: np.ndarray) -> np.ndarray:
        """Return each replicate's AUC for a class, over the pairs that share a fold."""
        weights = self._jackknife.weights
        in_order, pairs = np.zeros((2, len(weights)))
        for rows in self._folds.groupby(self._folds).indices.values():
            own, truth = weights[:, rows], self._truth[i, rows]
            count = (own @ truth) * (own @ ~truth)
            in_order += count * np.nan_to_num(_areas(own, truth, chances[i, rows])[0])
            pairs += count
        return ratio(in_order, pairs)

    def _measures(
        self, chances: np.ndarray, called: np.ndarray, within: bool
    ) -> dict[str, np.ndarray]:
        """Return each measure's replicates."""
        jackknife, truth = self._jackknife, self._truth
        by_class = []
        for i in self._scored:
            area, average_precision = _areas(jackknife.weights, truth[i], chances[i])
            if within:
                # A subject takes its few partners with it, so each pair is left out twice.
                area = self._auc_within(i, chances)
                area = area[0] + (area - area[0]) / np.sqrt(2)
            by_class.append(
                {
                    "auc": area,
                    "average_precision": average_precision,
                    "sensitivity": jackknife.mean(called[i], truth[i]),
                    "specificity": jackknife.mean(~called[i], ~truth[i]),
                    # A class that is never predicted has a precision of 0.
                    "precision": np.nan_to_num(jackknife.mean(truth[i], called[i])),
                }
            )
        measures = {
            name: np.mean([each[name] for each in by_class], 0) for name in by_class[0]
        }
        recalls = [jackknife.mean(called[i], truth[i]) for i in self._present]
        measures |= {
            "recall": measures["sensitivity"],
            "accuracy": jackknife.mean((called & truth).any(axis=0)),
            "balanced_accuracy": np.mean(recalls, axis=0),
            "brier": jackknife.mean(np.square(chances - truth).sum(axis=0) / 2),
        }
        if len(truth) > 2:
            for i, own in zip(self._scored, by_class, strict=True):
                measures |= {f"{name}: {self._names[i]}": x for name, x in own.items()}
        # With one class alone in the samples, some measures do not exist.
        return {name: x for name, x in measures.items() if not np.isnan(x[0])}

    def _guesses(self) -> dict[str, float]:
        """Return the scores of guessing each class as often as it occurs.

        For accuracy, the guess is always the commonest class.
        """

        def of(share: float) -> dict[str, float]:
            shares = dict.fromkeys(
                ("average_precision", "sensitivity", "recall", "precision"), share
            )
            return shares | {"auc": 0.5, "specificity": 1 - share}

        guesses = of(self._shares[self._scored].mean()) | {
            "accuracy": self._shares.max(),
            "balanced_accuracy": 1 / len(self._present),
            "brier": (1 - self._shares @ self._shares) / 2,
        }
        for name, share in zip(self._names, self._shares, strict=True):
            guesses |= {f"{measure}: {name}": x for measure, x in of(share).items()}
        return guesses

    def _estimate(self, name: str, scores: np.ndarray, few_pairs: bool) -> Estimate:
        measure, _, own = name.partition(": ")
        among = None
        if own or len(self._truth) == 2:
            i = self._names.index(own) if own else self._scored[0]
            truth = self._truth[i]
            masks = {"sensitivity": truth, "recall": truth, "specificity": ~truth}
            among = (masks | {"precision": self._called[i]}).get(measure)
        counted = measure not in ("auc", "brier", "average_precision") and (
            among is not None or measure != "specificity"
        )
        return self._jackknife.share(scores, among, counted, few_pairs and measure == "auc")


def _areas(
    weights: np.ndarray, truth: np.ndarray, chances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each replicate's area under the ROC curve, and its average precision."""
    order = np.argsort(-chances, kind="stable")
    starts = np.flatnonzero(np.diff(chances[order], prepend=np.inf))
    # The members and the others at each distinct probability, highest first.
    members, others = (
        np.add.reduceat(weights[:, order] * kind[order], starts, axis=1)
        for kind in (truth, ~truth)
    )
    found, mistaken = members.cumsum(axis=1), others.cumsum(axis=1)
    in_order = (others * (found - members / 2)).sum(axis=1)
    precisions = (members * found / np.maximum(found + mistaken, 1)).sum(axis=1)
    return ratio(in_order, found[:, -1] * mistaken[:, -1]), ratio(precisions, found[:, -1])


def _covariances(jackknife: Jackknife, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = x - x[0], y - y[0]
    return jackknife.mean(x * y) - jackknife.mean(x) * jackknife.mean(y)


def _calibrated_variance(jackknife: Jackknife, chances: np.ndarray) -> float:
    """Return half of the slope's variance if ``chances`` are true and subjects err as one.

    Among few subjects, often none is predicted wrongly, and the jackknife sees no noise.
    """
    apart = chances - chances.mean(axis=1, keepdims=True)
    by_subject = apart * np.sqrt(chances * (1 - chances)) @ (1 - jackknife.weights[1:]).T
    return np.square(by_subject).sum() / max(2 * np.square(apart).sum() ** 2, 1e-30)


def _slope(
    jackknife: Jackknife,
    observed: list[np.ndarray],
    predicted: list[np.ndarray],
    least_variance: float = 0.0,
) -> Estimate:
    """Regress what was observed on what was predicted; a constant prediction has 0."""
    pairs = list(zip(observed, predicted, strict=True))
    slopes = ratio(
        np.sum([_covariances(jackknife, y, x) for y, x in pairs], axis=0),
        np.sum([_covariances(jackknife, x, x) for _, x in pairs], axis=0),
    )
    slopes[0] = np.nan_to_num(slopes[0])
    return jackknife.plain(slopes, _WIDEST_SLOPE, least_variance)
