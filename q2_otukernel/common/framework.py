"""What differs between QIIME 2 2022.11 and the current framework."""

import sys
import warnings

import qiime2.core.exceptions
import qiime2.plugin

Threads = getattr(
    qiime2.plugin, "Threads", qiime2.plugin.Int % qiime2.plugin.Range(0, None)
)


class DataWarning(getattr(qiime2.core.exceptions, "RachisWarning", UserWarning)):  # type: ignore[misc]
    """Something was done to the user's data, or is in doubt."""


# This overrules PYTHONWARNINGS=ignore, which Galaxy gives every job. A filter that a
# program sets after loading the plugin overrules this.
warnings.simplefilter("always", DataWarning)


def log(step: str, text: str) -> None:
    """Put a line where the user will see it, unless they asked for --quiet."""
    click = sys.modules.get("click")
    command = click and click.get_current_context(silent=True)
    if command and command.params.get("verbose", False) is None:
        # With neither flag, `qiime` discards what an action writes, and before 2026.1 its
        # warnings too. Standard error is the user's again when the command closes.
        if not (lines := command.meta.setdefault(__name__, [])):
            command.call_on_close(lambda: print(*lines, sep="\n", file=sys.stderr))
        lines.append(f"Note from {step}: {text}")
    else:
        warnings.warn_explicit(text, DataWarning, step, 0, module=__name__)
