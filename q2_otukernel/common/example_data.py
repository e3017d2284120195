"""The packaged example study, and the usage examples that run on it."""

import gzip
import tempfile
from collections.abc import Callable, Mapping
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


# What an example gives for a required argument that it does not name.
_STUDY = {
    each.__name__: each
    for each in (table, sequences, phylogeny, reference_reads, reference_taxonomy, metadata)
} | {"reads": sequences}


def run(action_id: str, /, **given: object) -> Any:
    """Run an action, on the study wherever it needs an argument that is not given."""
    return action(action_id)(**_filled_in(action_id, given, lambda _, factory: factory()))


def made_by(action_id: str, output: int | str = 0, /, **given: object) -> Callable[[], Any]:
    """Return a factory of one output of an action, to be another example's input."""

    def make() -> Any:
        results = run(action_id, **given)
        return results[output] if isinstance(output, int) else getattr(results, output)

    return make


def usage_example(action_id: str, given: Mapping[str, object]) -> Callable[[Any], None]:
    """Return an example of one call. In ``given``, a factory stands for each artifact."""

    def example(use: Any) -> None:
        def declare(name: str, factory: Callable[[], Any]) -> Any:
            init = use.init_metadata if name == "metadata" else use.init_artifact
            return init(name, factory)

        outputs = action(action_id).signature.outputs
        results = use.action(
            use.UsageAction(plugin_id="otukernel", action_id=action_id),
            use.UsageInputs(**_filled_in(action_id, given, declare)),
            use.UsageOutputNames(**{name: name for name in outputs}),
        )
        for result, spec in zip(results, outputs.values(), strict=True):
            result.assert_output_type(str(spec.qiime_type))

    return example


def action(action_id: str) -> Any:
    """Return one of our actions, as the Artifact API runs it."""
    from qiime2.sdk import PluginManager

    return PluginManager().plugins["otukernel"].actions[action_id]


def _filled_in(
    action_id: str, given: Mapping[str, Any], realise: Callable[[str, Any], Any]
) -> dict[str, Any]:
    """Add the study's files where they are required, and ``realise`` every factory."""
    arguments = {}
    for name, spec in action(action_id).signature.signature_order.items():
        if name not in given and spec.has_default():
            continue
        value: Any = given[name] if name in given else _STUDY[name]
        if name == "parts":
            value = [realise(f"part_{i}", factory) for i, factory in enumerate(value)]
        arguments[name] = realise(name, value) if callable(value) else value
    return arguments
