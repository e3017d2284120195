"""scikit-learn's usual models, with their default settings."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV

from benchmarks.harness import THREADS
from q2_otukernel.core.gp.model import Study
from q2_otukernel.core.gp.trait import Trait

# From training abundances and values, and new abundances, to a column for each class.
Peer = Callable[[np.ndarray, pd.Series, np.ndarray], np.ndarray]


def forest(x: np.ndarray, values: pd.Series, new: np.ndarray) -> np.ndarray:
    settings = {"random_state": 0, "n_jobs": THREADS}
    if values.dtype.kind == "f":
        return RandomForestRegressor(**settings).fit(x, values).predict(new)[:, None]
    return RandomForestClassifier(**settings).fit(x, values).predict_proba(new)


def boosting(x: np.ndarray, values: pd.Series, new: np.ndarray) -> np.ndarray:
    model = HistGradientBoostingClassifier(random_state=0)
    # A feature in fewer samples than a leaf holds can never be split on.
    useful = np.count_nonzero(x, axis=0) >= model.min_samples_leaf
    useful[0] = True
    return model.fit(x[:, useful], values).predict_proba(new[:, useful])


def logistic(x: np.ndarray, values: pd.Series, new: np.ndarray) -> np.ndarray:
    model = LogisticRegression(max_iter=1000).fit(np.log1p(1e4 * x), values)
    return model.predict_proba(np.log1p(1e4 * new))


def ridge(x: np.ndarray, values: pd.Series, new: np.ndarray) -> np.ndarray:
    model = RidgeCV(np.logspace(0, 6, 13)).fit(np.log1p(1e4 * x), values)
    return model.predict(np.log1p(1e4 * new))[:, None]


CLASSIFIERS = {"Forest": forest, "Boosting": boosting, "Logistic": logistic}
REGRESSIONS = {"Forest": forest, "Ridge": ridge}


def peer_predictions(peer: Peer, study: Study, folds: np.ndarray) -> pd.DataFrame:
    x = study.table.matrix.toarray() / study.table.sample_totals[:, None]
    columns = Trait.learn(study.values).classes or ["prediction"]
    out = np.empty((len(x), len(columns)))
    for fold in set(folds):
        held = folds == fold
        out[held] = peer(x[~held], study.values[~held], x[held])
    return pd.DataFrame(out, study.values.index, columns).assign(observed=study.values)
