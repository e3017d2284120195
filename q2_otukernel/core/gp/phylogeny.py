"""Does a trait follow phylogeny: do features with similar sequences have similar effects?

Beating the identity kernel does not show it. Any S that is positive off its diagonal
also measures a sample's evenness, so a trait that follows diversity favours it. Here
the real sequences must beat the same sequences shuffled among the features as well.
If sequences say nothing of effects, they beat 19 shuffles once in 20 times at most.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from q2_otukernel.core.gp import regression
from q2_otukernel.core.gp.candidates import CLEAR_EVIDENCE, LOGS
from q2_otukernel.core.gp.fitting import pooled
from q2_otukernel.core.gp.model import Study, Training
from q2_otukernel.core.gp.sampling import evenly_drawn
from q2_otukernel.core.gp.thinned import Thinned
from q2_otukernel.core.kernels.clades import KERNEL
from q2_otukernel.core.kernels.similarity import similarity
from q2_otukernel.core.threads import map_jobs, spans

SHUFFLES = 19
# Each shuffle is a fit, so the test takes only so many samples, features and classes.
_MOST_SAMPLES, _MOST_FEATURES, _MOST_FUNCTIONS = 300, 320, 3
_SHUFFLES_AT_ONCE = 4


class Evidence:
    """Compares linear models of the features that vary most."""

    def __init__(
        self, study: Study, training: Training, thinned: Thinned, seed: int
    ) -> None:
        training, self._seed = evenly_drawn(training, _MOST_SAMPLES, seed), seed
        basis = training.basis
        targets = training.targets[np.argsort(-training.targets.sum(axis=1), kind="stable")]
        self._problems = [
            (basis, y, regression.design_weights(basis, y, training.subjects))
            for y in targets[:_MOST_FUNCTIONS]
        ]
        transforms = [
            _most_varied(thinned[name, False].features[training.rows])
            for name in ("relative", LOGS)
        ]
        # The transform is chosen with no sequences, which favours none of their orders.
        without = [self._likelihood(x @ x.T) for x, _ in transforms]
        self._x, features = transforms[np.argmax(without)]
        self._s = similarity(KERNEL, study.sequences.take(features)).matrix()
        self._real = self._in_order(np.arange(len(self._s)))
        self._over_identity = self._real - max(without)

    def log_bayes_factor(self, over_identity: float | None = None) -> float:
        """Return the evidence over the identity, which a search may bring for itself.

        Unless the shuffles are clearly beaten, it is no more than that over them.
        """
        own = self._over_identity if over_identity is None else over_identity
        if own <= 0 or self._over_shuffles > CLEAR_EVIDENCE:
            return own
        return min(own, self._over_shuffles)

    @cached_property
    def _over_shuffles(self) -> float:
        """The log Bayes factor over the best shuffle, or 0 once one does as well."""
        rng, margin = np.random.default_rng(self._seed), np.inf
        for start, stop in spans(SHUFFLES, _SHUFFLES_AT_ONCE):
            orders = [rng.permutation(len(self._s)) for _ in range(start, stop)]
            found = map_jobs(self._in_order, orders, None, small=pooled(len(self._x) ** 3))
            margin = min(margin, self._real - max(found))
            if margin <= 0:
                return 0.0
        return margin

    def _in_order(self, order: np.ndarray) -> float:
        moved = self._x.take(order, axis=1)
        return self._likelihood(moved @ self._s @ moved.T)

    def _likelihood(self, gram: np.ndarray) -> float:
        return sum(regression.optimum(gram, *problem)[0] for problem in self._problems)


def _most_varied(values: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns with the largest variances, and their positions."""
    shares = np.full(values.shape[0], 1 / values.shape[0])
    means = shares @ values
    order = np.argsort(means**2 - shares @ values.power(2), kind="stable")
    features = order[means[order] > 0][:_MOST_FEATURES]
    return values[:, features].toarray(), features
