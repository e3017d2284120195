"""The stored forms of classifiers, of their scores, and of work that is split."""

import numpy as np
from qiime2.plugin import Plugin, SemanticType, ValidationError

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle, table_views
from q2_otukernel.core.errors import quoted
from q2_otukernel.core.partitions import Part
from q2_otukernel.core.taxonomy.methods import (
    LONGEST_WORD,
    METHODS,
    SHORTEST_WORD,
    imported,
)
from q2_otukernel.core.taxonomy.model import MOST_RANKS, PRIORS, Model
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.validation import TALLIES, Protocol

KmerTaxonomyModel = SemanticType("KmerTaxonomyModel")
TaxonomyValidationScores = SemanticType("TaxonomyValidationScores")
TaxonomyValidationPart = SemanticType("TaxonomyValidationPart")
KmerClassificationPart = SemanticType("KmerClassificationPart")

_REFERENCE = {
    "starts": np.int64,
    "offsets": np.int64,
    "packed": np.uint8,
    "ambiguous": np.int64,
    "ceilings": np.uint8,
}
_LONGEST_SEQUENCE = 2**15 - 1  # positions and counts are held in 16 bits
_LARGEST_NUMBER = np.float64(1e15)  # a product of two still fits in a float32


class KmerTaxonomyModelDirectoryFormat(BundleFormat):
    """The settings and taxa as JSON; the reference and learned numbers as arrays."""

    version = 2

    def check(self, bundle: Bundle) -> None:
        model = _model(bundle)
        _require(model.method in METHODS and model.priors in PRIORS, "method")
        k = model.word_length
        _require(type(k) is int and SHORTEST_WORD <= k <= LONGEST_WORD, "word length")
        _check_reference(model.reference)
        if not model.outdated:
            _check_learned(model)

    def migrated(self, bundle: Bundle, version: int) -> Bundle:
        """Drop hybrid's network, which weighed other inputs; it is trained again in use."""
        arrays = bundle.arrays
        if bundle.info["method"] == "hybrid":
            arrays = {name: arrays[name] for name in _REFERENCE}
        return Bundle(bundle.info | {"inputs": []}, arrays)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} cannot be right")


def _check_reference(reference: Reference) -> None:
    for name, dtype in _REFERENCE.items():
        array = getattr(reference, name)
        _require(array.ndim == 1 and array.dtype == dtype, f"array {name}")
    taxa, starts, offsets = reference.taxa, reference.starts, reference.offsets
    _require(reference.separator in (";", "; "), "separator")
    _require({type(name) for lineage in taxa for name in lineage} == {str}, "names")
    _require(taxa[0] and reference.depths.max() <= MOST_RANKS, "ranks")
    _require(sorted(dict.fromkeys(taxa)) == taxa, "order of taxa")
    _require(len(starts) == len(taxa) + 1 and _rises(starts, len(reference)), "taxa")
    _require(starts[-1] == len(reference) == len(reference.ceilings), "sequence count")
    _require(_rises(offsets, _LONGEST_SEQUENCE), "sequence lengths")
    _require(len(reference.packed) == offsets[-1] // 4 + 2, "bases")
    ambiguous = reference.ambiguous
    _require(((ambiguous >= 0) & (ambiguous < offsets[-1])).all(), "ambiguous bases")


def _check_learned(model: Model) -> None:
    method, learned = METHODS[model.method], model.learned
    _require(len(set(model.inputs)) == len(model.inputs), "inputs")
    known = imported(method.inputs)(model.reference) if method.inputs else ()
    if unknown := [name for name in model.inputs if name not in known]:
        raise ValidationError(
            "Train this classifier again, or use the release that trained it. It weighs "
            f"inputs that this release does not measure: {quoted(unknown)}."
        )
    shapes = imported(method.shapes)(model) if method.shapes else {}
    _require({name: array.shape for name, array in learned.items()} == shapes, "shapes")
    for name, array in learned.items():
        _require(
            array.dtype.kind in "fi" and (np.abs(array) < _LARGEST_NUMBER).all(),
            f"array {name}",
        )


def _rises(bounds: np.ndarray, longest: int) -> bool:
    steps = np.diff(bounds)
    return bounds[0] == 0 and steps.min() > 0 and steps.max() <= longest


def _model(bundle: Bundle) -> Model:
    info, arrays = bundle.info, bundle.arrays
    reference = Reference(
        [tuple(lineage) for lineage in info["taxa"]],
        info["separator"],
        **{name: arrays[name] for name in _REFERENCE},
    )
    learned = {name: array for name, array in arrays.items() if name not in _REFERENCE}
    return Model(
        method=info["method"],
        word_length=info["word_length"],
        priors=info["priors"],
        reference=reference,
        learned=learned,
        inputs=tuple(info["inputs"]),
    )


def read_model(data: KmerTaxonomyModelDirectoryFormat) -> Model:
    return _model(data.read())


def write_model(data: Model) -> KmerTaxonomyModelDirectoryFormat:
    info = {
        "method": data.method,
        "word_length": data.word_length,
        "priors": data.priors,
        "inputs": data.inputs,
        "separator": data.reference.separator,
        "taxa": data.reference.taxa,
    }
    arrays = {name: getattr(data.reference, name) for name in _REFERENCE}
    return KmerTaxonomyModelDirectoryFormat.write(Bundle(info, arrays | data.learned))


class TaxonomyValidationScoresDirectoryFormat(BundleFormat):
    """A row for each method, word length and rank; errors by taxon size are in ``info``."""

    columns = ("method", "word_length", "rank", *TALLIES, "error")

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Protocol(**bundle.info["protocol"])
        columns = {"method", "word_length", "size", "known", "error"}
        if set(bundle.info["by_size"]) != columns:
            raise ValueError("it lacks the errors by taxon size")


class TaxonomyValidationPartDirectoryFormat(BundleFormat):
    columns = ("method", "word_length", "level", "rank", "size", *TALLIES)

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Protocol(**bundle.info["protocol"])
        Part(**bundle.info["part"])


class KmerClassificationPartDirectoryFormat(BundleFormat):
    columns = ("Taxon", "Confidence")

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        Part(**bundle.info["part"])


def register(plugin: Plugin) -> None:
    register_bundle(
        plugin,
        KmerTaxonomyModel,
        KmerTaxonomyModelDirectoryFormat,
        "A trained taxonomic classifier, as arrays and JSON.",
        [read_model, write_model],
    )
    for semantic_type, format_, description in (
        (
            TaxonomyValidationScores,
            TaxonomyValidationScoresDirectoryFormat,
            "How cross-validated classifiers did, rank by rank.",
        ),
        (
            TaxonomyValidationPart,
            TaxonomyValidationPartDirectoryFormat,
            "One partition of a cross-validation of classifiers.",
        ),
        (
            KmerClassificationPart,
            KmerClassificationPartDirectoryFormat,
            "The classification of one partition of the reads.",
        ),
    ):
        register_bundle(plugin, semantic_type, format_, description, table_views(format_))
