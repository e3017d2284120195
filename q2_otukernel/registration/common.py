"""What the topics' registrations share: citations, and arguments with their help."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from q2_types.feature_data import FeatureData
from q2_types.feature_data import Sequence as SequenceType
from q2_types.feature_table import FeatureTable, Frequency
from qiime2.plugin import Citations, Int, List, Metadata, Range, Str

from q2_otukernel.framework import Threads

CITATIONS = Citations.load("citations.bib", package="q2_otukernel")

# Each argument is written once, as name: (type, help text).
Arguments = Mapping[str, tuple[Any, str]]

TABLE: Arguments = {
    "table": (FeatureTable[Frequency], "Reads of each feature in each sample.")
}
SEQUENCES: Arguments = {
    "sequences": (
        FeatureData[SequenceType],
        "The features' sequences. Any that are clearly on the other strand are turned.",
    )
}
THREADS: Arguments = {
    "threads": (
        Threads,
        "Threads to use; 0 means every permitted core. Results do not depend on it.",
    )
}
SEED: Arguments = {
    "seed": (
        Int % Range(0, 2**32 - 1, inclusive_end=True),
        "Seed of the random draws. The same seed gives the same result.",
    )
}
METADATA: Arguments = {
    "metadata": (Metadata, "Sample metadata, with a row for every sample.")
}
SUBJECT_COLUMN: Arguments = {
    "subject_column": (
        Str,
        "The column that names each sample's subject (or family, or cage), where "
        "subjects were sampled more than once.",
    )
}
COVARIATES: Arguments = {"covariates": (List[Str], "Metadata columns to adjust for.")}


def register_action(
    kind: Any,
    function: Callable[..., Any],
    *,
    name: str,
    description: str,
    inputs: Arguments,
    parameters: Arguments,
    outputs: Arguments | None = None,
    citations: Sequence[str],
    examples: Sequence[Callable[[Any], None]],
) -> None:
    """Register with ``plugin.methods``, ``.pipelines`` or (no outputs) ``.visualizers``."""
    results = {}
    if outputs is not None:
        results = {
            "outputs": list(_column(outputs, 0).items()),
            "output_descriptions": _column(outputs, 1),
        }
    kind.register_function(
        function=function,
        name=name,
        description=description,
        inputs=_column(inputs, 0),
        input_descriptions=_column(inputs, 1),
        parameters=_column(parameters, 0),
        parameter_descriptions=_column(parameters, 1),
        citations=[CITATIONS[key] for key in citations],
        examples={example.__name__: example for example in examples},
        **results,
    )


def _column(arguments: Arguments, position: int) -> dict[str, Any]:
    return {name: pair[position] for name, pair in arguments.items()}
