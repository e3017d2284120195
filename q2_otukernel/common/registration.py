"""How a topic registers its actions, and the formats and views that several use."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qiime2.plugin import Citations, Plugin
from qiime2.sdk.util import is_semantic_type

from q2_otukernel.common import counts, fasta, lineages, matrices
from q2_otukernel.common.arguments import SHARED, Arguments
from q2_otukernel.common.bundle import OTUKernelFileFormat
from q2_otukernel.common.example_data import usage_example
from q2_otukernel.common.noted_actions import noted_action, noted_pipeline

CITATIONS = Citations.load("citations.bib", package="q2_otukernel")


@dataclass(frozen=True)
class Topic:
    """A topic's ``arguments`` beside the shared ones, and the papers that it cites."""

    plugin: Plugin
    arguments: Arguments
    citations: Sequence[str]

    def add(
        self,
        function: Callable[..., Any],
        name: str,
        description: str,
        *,
        outputs: Sequence[str] = (),
        examples: Mapping[str, Mapping[str, object]],
        citations: Sequence[str] = (),
        **own: str | tuple[Any, str],
    ) -> None:
        """Register an action, whose arguments' types and help are looked up by name.

        ``examples`` maps each example's name to its arguments. ``own`` gives an
        argument or output other help in this action, or another type and help.
        """
        known = {**SHARED, **self.arguments}
        for key, value in own.items():
            known[key] = (known[key][0], value) if isinstance(value, str) else value
        names = list(inspect.signature(function).parameters)
        kind = {"ctx": self.plugin.pipelines, "output_dir": self.plugin.visualizers}.get(
            names[0], self.plugin.methods
        )
        given = {key: known[key] for key in names if key not in ("ctx", "output_dir")}
        inputs = {key: pair for key, pair in given.items() if is_semantic_type(pair[0])}
        parameters = {key: pair for key, pair in given.items() if key not in inputs}
        signature: dict[str, Any] = {}
        for role, arguments in (("input", inputs), ("parameter", parameters)):
            signature[f"{role}s"] = {key: pair[0] for key, pair in arguments.items()}
            signature[f"{role}_descriptions"] = {key: known[key][1] for key in arguments}
        if outputs:
            signature["outputs"] = [(key, known[key][0]) for key in outputs]
            signature["output_descriptions"] = {key: known[key][1] for key in outputs}
        if kind is self.plugin.pipelines:
            noted = noted_pipeline(function)
        else:
            made = [known[key][0] for key in outputs]
            noted = noted_action(function, signature["inputs"], made)
        kind.register_function(
            function=noted,
            name=name,
            description=description,
            citations=[CITATIONS[key] for key in citations or self.citations],
            examples={
                title: usage_example(function.__name__, arguments)
                for title, arguments in examples.items()
            },
            **signature,
        )


def register(plugin: Plugin) -> None:
    plugin.register_formats(OTUKernelFileFormat)
    for module in (counts, fasta, lineages, matrices):
        module.register(plugin)
