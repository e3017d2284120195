"""What differs between QIIME 2 2022.11 and the current framework."""

import warnings
from collections.abc import Mapping

import qiime2.core.exceptions
import qiime2.plugin

Threads = getattr(
    qiime2.plugin, "Threads", qiime2.plugin.Int % qiime2.plugin.Range(0, None)
)

# The only kind of warning that the current command line shows without --verbose.
_Warning = getattr(qiime2.core.exceptions, "RachisWarning", UserWarning)


def warn(message: str) -> None:
    """Tell the user of something that was done to their data."""
    warnings.warn(message, _Warning, stacklevel=2)


def warn_ignored(options: Mapping[str, object], reason: str) -> None:
    """Name each option that the user set, and that the chosen method has no use for."""
    for name, value in options.items():
        warn(f"{name}={value} was ignored: {reason}.")
