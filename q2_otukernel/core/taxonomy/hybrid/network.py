"""A small neural network that scores a read's possible placements.

Each candidate taxon's inputs go through the same layers, which give a score for
each of its outcomes. One softmax over all outcomes of all candidates makes them
probabilities. Training maximises the summed probability of the true outcomes. A
candidate's last outcome is that the read is of that very taxon.
"""

from functools import partial
from itertools import chain, pairwise

import numpy as np

from q2_otukernel.core.taxonomy.model import Model
from q2_otukernel.core.threads import map_blocks, progress, spans

HIDDEN = (96, 32)
_BATCH, _FEWEST_BATCHES = 256, 24  # reads in a batch, unless a pass would have too few
_RATE, _DECAY = 0.015, 0.3
_WARM_UP = 50  # steps over which the rate rises; it then falls evenly to 0
_FIRST_GAIN, _SECOND_GAIN = 0.1, 0.01  # of Adam's two moments: one less its betas
_SCALING_READS = 10_000  # enough to give each input's mean and spread
_EPOCHS = 15  # passes over the reads
# So that threads can share the work, this many copies each take some steps on batches of
# their own, and go on from their mean (Stich's local SGD).
_COPIES, _STEPS_APART = 2, 16
# An input that a small reference holds constant must not be blown up.
_LEAST_SPREAD = 0.02

Network = dict[str, np.ndarray]
_LAYERS = range(len(HIDDEN) + 1)
_LEARNED = [f"{kind}{layer}" for kind in ("weights", "bias") for layer in _LAYERS]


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
    count = max(len(true) // _BATCH, _FEWEST_BATCHES)
    passes = (np.array_split(rng.permutation(len(true)), count) for _ in range(_EPOCHS))
    batches = list(chain.from_iterable(passes))
    # The learned arrays are parts of one, so that a step takes few calls.
    shapes = {name: network[name].shape for name in _LEARNED}
    values = np.concatenate([network[name].ravel() for name in _LEARNED])
    decays = np.float32(_DECAY) * np.concatenate(
        [np.full(network[name].size, name.startswith("weights")) for name in _LEARNED]
    )

    def descend(start: np.ndarray, numbers: range) -> np.ndarray:
        """Take a step on each of some batches, from values and Adam's two moments."""
        values, first, second = state = start.copy()
        own = _parts(values, shapes)
        for number in numbers:
            rows, step = batches[number], number // _COPIES + 1
            rate = _RATE * min(step / _WARM_UP, 1 - number / len(batches))
            gradients = _gradient(own, inputs[rows], log_priors[rows], true[rows])
            gradient = np.concatenate([gradients[name].ravel() for name in _LEARNED])
            first += _FIRST_GAIN * (gradient - first)
            second += max(_SECOND_GAIN, 1 / step) * (gradient * gradient - second)
            values -= rate * (first / (np.sqrt(second) + 1e-8) + decays * values)
        return state

    state = np.stack([values, np.zeros_like(values), np.zeros_like(values)])
    rounds = spans(len(batches), _COPIES * _STEPS_APART)
    for start, stop in progress(rounds, "Calibrating", len(rounds)):
        shares = [range(start + copy, stop, _COPIES) for copy in range(_COPIES)]
        state = np.mean(map_blocks(partial(descend, state), shares), axis=0)
    return network | _parts(state[0], shapes)


def _parts(values: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> Network:
    """View one flat array as arrays of these names and shapes."""
    parts = np.split(values, np.cumsum([np.prod(shape) for shape in shapes.values()])[:-1])
    return {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}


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
        gradients[f"bias{layer}"] = np.ones(len(errors), np.float32) @ errors
        if layer:
            errors = errors @ network[f"weights{layer}"].T
            errors *= values[layer] > 0
    return gradients
