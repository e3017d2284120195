"""How good a table of predictions is, beside the trivial prediction."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from q2_otukernel.core.gp.trait import Trait


def r_squared(observed: pd.Series, predicted: pd.Series | np.ndarray) -> float:
    return float(1 - np.mean((observed - predicted) ** 2) / observed.var(ddof=0))


def rmse(observed: pd.Series, predicted: pd.Series | np.ndarray) -> float:
    return float(np.sqrt(np.mean((observed - predicted) ** 2)))


def coverage(predictions: pd.DataFrame) -> float:
    """Return the fraction of observed values that lie in their intervals."""
    inside = predictions["observed"].between(predictions["lower"], predictions["upper"])
    return float(inside.mean())


def class_probabilities(predictions: pd.DataFrame, trait: Trait) -> dict[str, pd.Series]:
    """Return the probability of each class that has a latent function."""
    columns = dict(zip(trait.classes, trait.probability_columns, strict=True))
    return {name: predictions[columns[name]] for name in trait.modelled}


def auc(observed: pd.Series, probabilities: dict[str, pd.Series]) -> float:
    """Return the area under the ROC curve, averaged over each class against the rest."""
    areas = [roc_auc_score(observed == name, p) for name, p in probabilities.items()]
    return float(np.mean(areas))


def trivial_predictions(predictions: pd.DataFrame) -> pd.Series:
    """Predict each fold's training mean or commonest class; with no folds, that of all."""
    observed = predictions["observed"]

    def typical(values: pd.Series) -> object:
        return values.mean() if values.dtype.kind == "f" else values.mode()[0]

    if "fold" not in predictions:
        return pd.Series(typical(observed), observed.index)
    folds = predictions["fold"]
    return folds.map({fold: typical(observed[folds != fold]) for fold in set(folds)})
