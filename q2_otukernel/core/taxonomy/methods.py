"""The table of classifiers: a new one is a module and a row here."""

import math
from pkgutil import resolve_name
from typing import Any, NamedTuple

SHORTEST_WORD, LONGEST_WORD = 2, 10
CONFIDENCE = 0.8  # the usual threshold for a bootstrap value


class Method(NamedTuple):
    """A row of the table. Every method takes class weights, so no row lists them.

    Functions are named as module:function within this package, and are imported at
    their first use, since they need numba.
    """

    help: str
    # (model, options) -> a ``Classifier``
    classifier: str
    # The options that its calls depend on, and those that only their confidence does.
    options: tuple[str, ...] = ()
    confidence_options: tuple[str, ...] = ()
    # (reference, k, **fit_options) -> the arrays that it learns
    fit: str | None = None
    fit_options: tuple[str, ...] = ()
    # (model) -> the shapes of those arrays; ValueError for a value that would do harm
    shapes: str | None = None
    # (reference) -> the names of the inputs that those arrays may weigh
    inputs: str | None = None
    shortest_word: int = SHORTEST_WORD
    # A reference of so many bases does it no harm, however long the others are.
    safe_length: float = math.inf
    confidence: float = CONFIDENCE  # that a name needs by default
    slow: bool = False  # to train, so that it is cross-validated only on request

    def k(self, word_length: int) -> int:
        """Give the word length that it uses when asked for this one."""
        return max(word_length, self.shortest_word)


def _bayes(help: str) -> Method:
    return Method(help, "bayes:BayesClassifier", options=("priors",))


METHODS = {
    "hybrid": Method(
        "joins k-mer evidence with alignment to the nearest references, and calibrates "
        "its confidence on the reference",
        "hybrid.classifier:HybridClassifier",
        options=("novel_share",),
        fit="hybrid.calibration:calibrate",
        fit_options=("seed",),
        shapes="hybrid.network:checked_shapes",
        inputs="hybrid.inputs:input_names",
        shortest_word=7,  # shorter ones are in nearly every sequence, and shortlist nothing
        safe_length=100,  # what lies beyond a reference's ends is unknown, not different
        # A chance of being right, and stricter on novel genera than a bootstrap of 0.8.
        confidence=0.6,
    ),
    "rdp": _bayes("is naive Bayes on the words present"),
    "multinomial": _bayes("is naive Bayes on word counts"),
    "markov": _bayes("scores a Markov chain of order k - 1"),
    "nn": Method(
        "takes the reference with the nearest word frequencies",
        "nearest:nn",
        confidence_options=("priors",),
    ),
    "plsnn": Method(
        "takes the nearest reference after a PLS projection",
        "nearest:plsnn",
        confidence_options=("priors",),
        fit="pls:fit_projection",
        fit_options=("components",),
        shapes="pls:checked_shapes",
        slow=True,
    ),
}
QUICK_METHODS = [name for name, method in METHODS.items() if not method.slow]


def imported(name: str) -> Any:
    """Import a function that the table names."""
    return resolve_name(f"{__package__}.{name}")
