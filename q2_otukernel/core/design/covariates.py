"""Covariates as the columns of a design matrix."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_otukernel.core.errors import InputError, quoted


@dataclass(frozen=True)
class CovariateCoding:
    """How each covariate becomes numbers, frozen so that new samples are coded alike.

    A numeric covariate is standardised by its ``scales``, [mean, sd]. A categorical
    one gets a 0/1 column for each of its ``levels`` but the first. Both fields
    survive JSON, so ``CovariateCoding(**dataclasses.asdict(coding))`` restores it.
    """

    scales: dict[str, list[float]]
    levels: dict[str, list[str]]

    @classmethod
    def learn(cls, frame: pd.DataFrame) -> "CovariateCoding":
        scales, levels = {}, {}
        for name, values in frame.items():
            if values.dtype.kind == "f":
                spread = values.std(ddof=0) if values.nunique() > 1 else 1.0
                scales[name] = [float(values.mean()), float(spread)]
            else:
                levels[name] = sorted(set(values))
        return cls(scales, levels)

    @property
    def names(self) -> list[str]:
        return [*self.scales, *self.levels]

    def matrix(self, frame: pd.DataFrame, *, allow_unseen: bool = False) -> np.ndarray:
        """Return samples by columns, with no intercept.

        A level that ``learn`` did not see is an error or, with ``allow_unseen``,
        halfway between the known ones.
        """
        columns = [np.empty((len(frame), 0))]
        for name, (mean, spread) in self.scales.items():
            if frame[name].dtype.kind != "f":
                raise InputError(
                    f"Write only numbers in {name!r}, as in training. "
                    f"Found {quoted(frame[name].unique())}."
                )
            columns.append((frame[[name]].to_numpy() - mean) / spread)
        for name, levels in self.levels.items():
            codes = pd.Index(levels).get_indexer(frame[name])
            if (unseen := codes < 0).any() and not allow_unseen:
                raise InputError(
                    f"Use the labels of {name!r} that training saw: {quoted(levels)}. "
                    f"New: {quoted(frame[name][unseen].unique())}."
                )
            indicators = codes[:, None] == np.arange(1, len(levels))
            columns.append(np.where(unseen[:, None], 1 / len(levels), indicators))
        return np.hstack(columns)

    def unseen_variances(self, frame: pd.DataFrame, coefficients: np.ndarray) -> np.ndarray:
        """Return the variance that levels which ``learn`` did not see add to each sample.

        A new level's effect is one more draw from the population of the known ones,
        and so has Student's distribution. With one known level, it has a variance of 1.
        """
        variances, start = np.zeros(len(frame)), len(self.scales)
        for name, levels in self.levels.items():
            count = len(levels)
            effects = np.append(0, coefficients[start : start + count - 1])
            variance = effects.var() * (count + 1) / max(count - 3, 1) if count > 1 else 1
            variances[~frame[name].isin(levels).to_numpy()] += variance
            start += count - 1
        return variances
