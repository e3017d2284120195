"""A small neural network that scores a read's possible placements.

Each candidate taxon's features go through the same layers, which give a score for
each of its outcomes. One softmax over all outcomes of all candidates makes them
probabilities. Training maximises the summed probability of the true outcomes. A
candidate's last outcome is that the read is of that very taxon.
"""

from itertools import pairwise

import numpy as np

from q2_otukernel.core.threads import progress

HIDDEN = (96, 32)
_BATCH = 128
_EPOCHS = 20
_RATE, _DECAY = 0.003, 0.3
# The extra weight on ranking the candidates of a read whose own taxon is among them.
_RANKING = 4.0
# A feature that a small reference holds constant must not be blown up.
_LEAST_SPREAD = 0.02

Network = dict[str, np.ndarray]
_LAYERS = range(len(HIDDEN) + 1)


def shapes(features: int, outcomes: int) -> dict[str, tuple[int, ...]]:
    """Name the arrays of a network, with their shapes."""
    named: dict[str, tuple[int, ...]] = {"mean": (features,), "spread": (features,)}
    for layer, (before, after) in enumerate(pairwise([features, *HIDDEN, outcomes])):
        named |= {f"weights{layer}": (before, after), f"bias{layer}": (after,)}
    return named


def probabilities(
    network: Network, features: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return reads by candidates by outcomes; ``offsets`` add to the scores."""
    inputs = (features.astype(np.float64) - network["mean"]) / network["spread"]
    return _softmax(_forward(network, inputs)[-1].reshape(offsets.shape) + offsets)


def train(
    features: np.ndarray, offsets: np.ndarray, true: np.ndarray, rng: np.random.Generator
) -> Network:
    """Fit by Adam with weight decay. ``true`` marks the outcomes that would be right."""
    network = {
        name: rng.normal(0, shape[0] ** -0.5 * name.startswith("weights"), shape).astype(
            "f4"
        )
        for name, shape in shapes(features.shape[-1], true.shape[-1]).items()
    }
    real = features[np.isfinite(offsets).any(axis=-1)]
    network["mean"], network["spread"] = real.mean(axis=0), real.std(axis=0) + _LEAST_SPREAD
    inputs = (features - network["mean"]) / network["spread"]
    batches = [
        rows
        for _ in range(_EPOCHS)
        for rows in np.array_split(rng.permutation(len(true)), len(true) // _BATCH + 1)
    ]
    first, second = ({name: 0 * each for name, each in network.items()} for _ in range(2))
    for step, rows in enumerate(progress(batches, "Calibrating", len(batches)), 1):
        rate = _RATE * min(step / 50, 1 - step / len(batches))
        for name, slope in _gradient(
            network, inputs[rows], offsets[rows], true[rows]
        ).items():
            first[name] += 0.1 * (slope - first[name])
            second[name] += max(0.01, 1 / step) * (slope * slope - second[name])
            decay = _DECAY * name.startswith("weights") * network[name]
            network[name] -= rate * (first[name] / (np.sqrt(second[name]) + 1e-8) + decay)
    return network


def _forward(network: Network, inputs: np.ndarray) -> list[np.ndarray]:
    """Return the input of each layer, then the scores."""
    values = [inputs.reshape(-1, inputs.shape[-1])]
    for layer in _LAYERS:
        sums = values[-1] @ network[f"weights{layer}"]
        sums += network[f"bias{layer}"]
        values.append(sums if layer == len(HIDDEN) else np.maximum(sums, 0, out=sums))
    return values


def _softmax(scores: np.ndarray) -> np.ndarray:
    shares = np.exp(scores - scores.max(axis=(1, 2), keepdims=True))
    return shares / shares.sum(axis=(1, 2), keepdims=True)


def _gradient(
    network: Network, inputs: np.ndarray, offsets: np.ndarray, true: np.ndarray
) -> Network:
    *values, scores = _forward(network, inputs)
    scores = scores.reshape(offsets.shape) + offsets
    errors = _softmax(scores) - _softmax(np.where(true, scores, -np.inf))
    known = true[..., -1].any(axis=1)
    errors[known, :, -1:] += _RANKING * (
        _softmax(scores[known, :, -1:]) - true[known, :, -1:]
    )
    # Denormal numbers would slow every product below.
    errors[np.abs(errors) < 1e-12] = 0
    errors = errors.reshape(-1, errors.shape[-1]) / len(inputs)
    slopes = {}
    for layer in reversed(_LAYERS):
        slopes[f"weights{layer}"] = values[layer].T @ errors
        slopes[f"bias{layer}"] = errors.sum(axis=0)
        if layer:
            errors = errors @ network[f"weights{layer}"].T * (values[layer] > 0)
    return slopes
