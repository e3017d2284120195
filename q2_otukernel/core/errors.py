"""The error for input that cannot be used, and the wording of its lists."""

from collections.abc import Iterable

SHOWN = 5


class InputError(ValueError):
    """Input that cannot be used. The message starts with the remedy."""


def quoted(values: Iterable[object]) -> str:
    """Quote the first few values and count the rest: ``'a', 'b' and 3 more``."""
    texts = [str(value) for value in values]
    shown = ", ".join(repr(_shortened(text)) for text in texts[:SHOWN])
    rest = len(texts) - SHOWN
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def _shortened(text: str) -> str:
    # A whole sequence is often used as its own id.
    return text if len(text) <= 80 else text[:77] + "..."
