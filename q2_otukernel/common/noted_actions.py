"""Run each action with a notebook open, from reading its inputs to storing its outputs.

The framework transforms inputs before it calls an action, and outputs afterwards. So an
action is registered as taking and giving our stored formats, and is transformed here.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qiime2.plugin.util import transform

from q2_otukernel.common import notes
from q2_otukernel.common.bundle import stored_format


def noted_action(
    function: Callable[..., Any], inputs: Mapping[str, Any], outputs: Sequence[Any]
) -> Callable[..., Any]:
    """Wrap a method or visualizer whose inputs and outputs have these semantic types."""
    views = function.__annotations__
    read = {name: it for name, kind in inputs.items() if (it := stored_format(kind))}
    given = [stored_format(kind) for kind in outputs]

    def action(**arguments: Any) -> Any:
        with notes.notebook(_step(function.__name__)):
            for name in read:
                arguments[name] = _viewed(arguments[name], views[name])
            results = function(**arguments)
            if not given:
                return results
            return tuple(
                transform(result, to_type=format_) if format_ else result
                for result, format_ in zip(_each(results), given, strict=True)
            )

    stored = {**views, **read}
    if given:
        returned = zip(given, _each(views["return"]), strict=True)
        stored["return"] = tuple(format_ or view for format_, view in returned)
    return _in_place_of(function, action, stored)


def noted_pipeline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a pipeline, to log the notes of steps that ran elsewhere or were recycled."""

    def pipeline(ctx: Any, **arguments: Any) -> Any:
        with notes.notebook(_step(function.__name__)):
            watched = _WatchedContext(ctx)
            results = function(watched, **arguments)
            # This waits for the steps, but only once they have all been handed out.
            for step, result in watched.results:
                if format_ := stored_format(result.type):
                    stored = result.view(format_).notes()
                    notes.announce(note for note in stored if note.step == step)
            return results

    return _in_place_of(function, pipeline, {})


class _WatchedContext:
    """A pipeline's ``ctx``, which remembers each step's results."""

    def __init__(self, ctx: Any) -> None:
        self.make_artifact, self._get_action = ctx.make_artifact, ctx.get_action
        self.results: list[tuple[str, Any]] = []

    def get_action(self, plugin: str, name: str) -> Callable[..., Any]:
        def run(*inputs: Any, **parameters: Any) -> Any:
            results = self._get_action(plugin, name)(*inputs, **parameters)
            self.results += [(_step(name), result) for result in results]
            return results

        return run


def _step(action_id: str) -> str:
    """Name an action as users know it: ``_mmd_scan_result`` is mmd-scan."""
    name = re.sub("^_|_(part|result|report)$", "", action_id)
    return name.replace("_", "-")


def _viewed(stored: Any, view: type) -> Any:
    if isinstance(stored, list):
        return [_viewed(each, view) for each in stored]
    return None if stored is None else transform(stored, to_type=view)


def _each(returned: Any) -> tuple[Any, ...]:
    # A named tuple is one view.
    return returned if type(returned) is tuple else (returned,)


def _in_place_of(
    function: Callable[..., Any], run: Callable[..., Any], annotations: dict[str, Any]
) -> Callable[..., Any]:
    """Return ``run`` under the name and arguments of ``function``.

    They must be its real arguments: 2022.11 mishandles a wrapper's ``__signature__``.
    """
    name, arguments = function.__name__, ", ".join(inspect.signature(function).parameters)
    scope: dict[str, Any] = {"_run": run}
    exec(f"def {name}({arguments}): return _run(**locals())", scope)
    wrapper, code = scope[name], function.__code__
    wrapper.__defaults__, wrapper.__annotations__ = function.__defaults__, annotations
    # So that an action's ``source`` shows the function's own text.
    wrapper.__code__ = wrapper.__code__.replace(
        co_filename=code.co_filename, co_firstlineno=code.co_firstlineno
    )
    return wrapper
