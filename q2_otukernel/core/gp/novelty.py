"""How far new samples lie from the training ones.

An even community of foreign sequences lies near the origin, and so near to every even
training sample. Only its direction tells it apart, so all are scaled to a length of 1.
"""

import numpy as np
from scipy.special import bdtrc

from q2_otukernel.core.gp.covariance import Products
from q2_otukernel.core.gp.held_out import Split
from q2_otukernel.core.threads import map_blocks, spans

# Novelty is 1 at this quantile of the training samples' own nearest distances.
_USUAL = 0.95
# A cohort is unlike the training one if this share is novel, and not by chance.
_UNLIKE_SHARE, _UNLIKE_CHANCE = 1 / 3, 0.001
_ROUNDING, _LEAST_USUAL = 1e-12, 1e-3
_ROWS_AT_ONCE = 128


def novelty(known: Products, new: Products, subjects: np.ndarray) -> np.ndarray:
    """Return each new sample's distance to its nearest, over what is usual in training."""
    # A training sample's neighbour is of another subject, if there is another.
    groups = subjects if np.ptp(subjects) else np.arange(len(subjects))
    everyone = [np.arange(len(subjects))]
    usual = float(np.quantile(_nearest(known, everyone, groups), _USUAL))
    if not usual:
        # Nearly every training sample has a copy.
        usual = max(
            known.lengthscale(known.distances()) / (known.lengths.mean() or 1), _LEAST_USUAL
        )
    return _nearest(new, everyone)[0] / usual


def held_out_novelties(
    products: Products, subjects: np.ndarray, splits: list[Split]
) -> list[np.ndarray]:
    """Return ``novelty`` for each split of one study, with one pass over its products."""
    nearest, found = _nearest(products, [each.rows for each in splits], subjects), []
    for split, own in zip(splits, nearest, strict=True):
        rows, held = split.rows, split.held_out
        if np.ptp(subjects[rows]) and (usual := np.quantile(own[rows], _USUAL)):
            found.append(_nearest(products.take(held), [rows])[0] / usual)
        else:
            known, new = products.between(rows, rows), products.between(held, rows)
            found.append(novelty(known, new, subjects[rows]))
    return found


def unlike_training(novelties: np.ndarray) -> bool:
    """Say whether far more of a cohort's samples are novel than the usual one in 20."""
    novel, count = int(np.sum(novelties > 1)), len(novelties)
    chance = bdtrc(novel - 1, count, 1 - _USUAL)
    return bool(novel >= _UNLIKE_SHARE * count and chance < _UNLIKE_CHANCE)


def _nearest(
    products: Products, sets: list[np.ndarray], groups: np.ndarray | None = None
) -> np.ndarray:
    """Return sets by samples: the distance to the set's nearest, outside one's group."""
    own, training = products.lengths, products.training_lengths

    def search(span: tuple[int, int]) -> np.ndarray:
        rows = slice(*span)
        part = products.take(rows)
        cosines = part.cross / np.where(training > 0, training, 1)
        cosines /= np.where(own[rows] > 0, own[rows], 1)[:, None]
        squares = np.add.outer(1.0 * (own[rows] > 0), 1.0 * (training > 0)) - 2 * cosines
        if groups is not None:
            squares[groups[rows, None] == groups] = np.inf
        else:
            # Whatever its spread, a sample is at no distance from itself.
            both = np.add.outer(part.squares, part.training_squares)
            squares[both - 2 * part.cross <= _ROUNDING * both] = 0
        by_column = squares.T.copy()
        return np.array([by_column[each].min(axis=0) for each in sets])

    squares = np.hstack(map_blocks(search, spans(len(own), _ROWS_AT_ONCE)))
    return np.sqrt(np.where(squares > 2 * _ROUNDING, squares, 0))
