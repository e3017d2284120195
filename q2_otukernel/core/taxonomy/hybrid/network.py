"""A small neural network that scores a read's possible placements.

Each candidate taxon's inputs go through the same layers, which give a score for
each of its outcomes. One softmax over all outcomes of all candidates makes them
probabilities. Training maximises the summed probability of the true outcomes. A
candidate's last outcome is that the read is of that very taxon.
"""

from itertools import pairwise

import numpy as np

from q2_otukernel.core.taxonomy.model import Model
from q2_otukernel.core.threads import progress

HIDDEN = (96, 32)
_BATCH = 128
_RATE, _DECAY = 0.003, 0.3
_WARM_UP = 50  # steps over which the rate rises; it then falls evenly to 0
_FIRST_GAIN, _SECOND_GAIN = 0.1, 0.01  # of Adam's two moments: one less its betas
_SCALING_READS = 10_000  # enough to give each input's mean and spread
_EPOCHS = 15  # passes over the reads
# An input that a small reference holds constant must not be blown up.
_LEAST_SPREAD = 0.02

Network = dict[str, np.ndarray]
_LAYERS = range(len(HIDDEN) + 1)


def checked_shapes(model: Model) -> dict[str, tuple[int, ...]]:
    if not (model.learned["spread"] > _LEAST_SPREAD / 2).all():
        raise ValueError("its network cannot be right")
    return _shapes(len(model.inputs), model.reference.depths.max() + 1)


def _shapes(inputs: int, outcomes: int) -> dict[str, tuple[int, ...]]:
    """Name the arrays of a network, with their shapes."""
    named: dict[str, tuple[int, ...]] = {"mean": (inputs,), "spread": (inputs,)}
    for layer, (before, after) in enumerate(pairwise([inputs, *HIDDEN, outcomes])):
        named |= {f"weights{layer}": (before, after), f"bias{layer}": (after,)}
    return named


def probabilities(
    network: Network, inputs: np.ndarray, log_priors: np.ndarray
) -> np.ndarray:
    """Turn reads by candidates by inputs into reads by candidates by outcomes."""
    inputs = (inputs.astype(np.float64) - network["mean"]) / network["spread"]
    return _softmax(_forward(network, inputs)[-1].reshape(log_priors.shape) + log_priors)


def train(
    inputs: np.ndarray, log_priors: np.ndarray, true: np.ndarray, rng: np.random.Generator
) -> Network:
    """Fit by Adam with weight decay.

    ``inputs`` are reads by candidates by inputs. ``log_priors`` and ``true``, which marks
    what would be right, are reads by candidates by outcomes.
    """
    network = {}
    for name, shape in _shapes(inputs.shape[-1], true.shape[-1]).items():
        scale = shape[0] ** -0.5 if name.startswith("weights") else 0
        network[name] = scale * rng.standard_normal(shape, np.float32)
    subsample = slice(None, None, len(true) // _SCALING_READS + 1)
    real = inputs[subsample][np.isfinite(log_priors[subsample]).any(axis=-1)]
    network["mean"], network["spread"] = real.mean(axis=0), real.std(axis=0) + _LEAST_SPREAD
    inputs = inputs - network["mean"]
    inputs /= network["spread"]
    batches = [
        rows
        for _ in range(_EPOCHS)
        for rows in np.array_split(rng.permutation(len(true)), len(true) // _BATCH + 1)
    ]
    # The learned arrays are parts of one, so that a step takes few calls.
    names = [f"{kind}{layer}" for kind in ("weights", "bias") for layer in _LAYERS]
    values = np.concatenate([network[name].ravel() for name in names])
    ends = np.cumsum([network[name].size for name in names])
    for name, part in zip(names, np.split(values, ends[:-1]), strict=True):
        network[name] = part.reshape(network[name].shape)
    decays = np.float32(_DECAY) * (np.arange(len(values)) < ends[len(_LAYERS) - 1])
    first, second = np.zeros_like(values), np.zeros_like(values)
    for step, rows in enumerate(progress(batches, "Calibrating", len(batches)), 1):
        rate = _RATE * min(step / _WARM_UP, 1 - step / len(batches))
        gradients = _gradient(network, inputs[rows], log_priors[rows], true[rows])
        gradient = np.concatenate([gradients[name].ravel() for name in names])
        first += _FIRST_GAIN * (gradient - first)
        second += max(_SECOND_GAIN, 1 / step) * (gradient * gradient - second)
        values -= rate * (first / (np.sqrt(second) + 1e-8) + decays * values)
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
    return _normalized(np.exp(scores - scores.max(axis=(1, 2), keepdims=True)))


def _normalized(odds: np.ndarray) -> np.ndarray:
    return odds / odds.sum(axis=(1, 2), keepdims=True)


def _gradient(
    network: Network, inputs: np.ndarray, log_priors: np.ndarray, true: np.ndarray
) -> Network:
    *values, scores = _forward(network, inputs)
    scores = scores.reshape(log_priors.shape) + log_priors
    # Clipped, so that no true outcome's probability is rounded to zero.
    odds = np.exp(np.maximum(scores - scores.max(axis=(1, 2), keepdims=True), -40))
    # The gradient of -log P(true) is the probabilities, less those given the truth.
    errors = _normalized(odds) - _normalized(odds * true)
    # Denormal numbers would slow every product below.
    errors[np.abs(errors) < 1e-12] = 0
    errors = errors.reshape(-1, errors.shape[-1]) / len(inputs)
    gradients = {}
    for layer in reversed(_LAYERS):
        gradients[f"weights{layer}"] = values[layer].T @ errors
        gradients[f"bias{layer}"] = errors.sum(axis=0)
        if layer:
            errors = errors @ network[f"weights{layer}"].T
            errors *= values[layer] > 0
    return gradients
