"""The packaged example study, as the inputs of usage examples."""

import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qiime2 import Artifact, Metadata

FOLDER = Path(__file__).parents[1] / "example"


def import_file(semantic_type: str, path: Path, view_type: str | None = None) -> Artifact:
    """Import a file, which is unpacked first if its name ends in .gz."""
    if path.suffix != ".gz":
        return Artifact.import_data(semantic_type, str(path), view_type)
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / path.stem
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        return Artifact.import_data(semantic_type, str(plain), view_type)


def table() -> Artifact:
    return import_file("FeatureTable[Frequency]", FOLDER / "table.biom")


def sequences() -> Artifact:
    return import_file("FeatureData[Sequence]", FOLDER / "rep-seqs.fasta.gz")


def phylogeny() -> Artifact:
    return import_file("Phylogeny[Rooted]", FOLDER / "tree.nwk")


def reference_reads() -> Artifact:
    return import_file("FeatureData[Sequence]", FOLDER / "reference-seqs.fasta.gz")


def reference_taxonomy() -> Artifact:
    return import_file("FeatureData[Taxonomy]", FOLDER / "reference-taxonomy.tsv.gz")


def metadata() -> Metadata:
    return Metadata.load(str(FOLDER / "metadata.tsv"))


def action(name: str) -> Any:
    """Return one of our actions, for a factory that makes an example's input."""
    from qiime2.sdk import PluginManager

    return PluginManager().plugins["otukernel"].actions[name]


def show(
    use: Any,
    action_id: str,
    outputs: dict[str, str],
    **arguments: Callable[[], Any] | object,
) -> None:
    """Write a usage example: one call, with a factory for each artifact or metadata.

    ``outputs`` maps each output's name to its semantic type, which the example checks.
    """
    for name, value in arguments.items():
        if callable(value):
            init = use.init_metadata if name == "metadata" else use.init_artifact
            arguments[name] = init(name, value)
    results = use.action(
        use.UsageAction(plugin_id="otukernel", action_id=action_id),
        use.UsageInputs(**arguments),
        use.UsageOutputNames(**{name: name for name in outputs}),
    )
    for result, semantic_type in zip(results, outputs.values(), strict=True):
        result.assert_output_type(semantic_type)
