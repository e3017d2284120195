"""The stored form of a trained classifier."""

import numpy as np
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle
from q2_otukernel.core.taxonomy import features, network
from q2_otukernel.core.taxonomy.model import (
    LONGEST_WORD,
    METHODS,
    MOST_RANKS,
    PRIORS,
    SHORTEST_WORD,
    Model,
)
from q2_otukernel.core.taxonomy.reference import Reference

KmerTaxonomyModel = SemanticType("KmerTaxonomyModel")

_REFERENCE = {
    "starts": np.int64,
    "offsets": np.int64,
    "packed": np.uint8,
    "ambiguous": np.int64,
    "ceilings": np.uint8,
}
_LONGEST_SEQUENCE = 2**15 - 1  # positions and counts are held in 16 bits


class KmerTaxonomyModelDirectoryFormat(BundleFormat):
    """The settings and taxa as JSON; the reference and learned numbers as arrays."""

    def check(self, bundle: Bundle) -> None:
        model = _model(bundle)
        _require(model.method in METHODS and model.priors in PRIORS, "method")
        k = model.word_length
        _require(type(k) is int and SHORTEST_WORD <= k <= LONGEST_WORD, "word length")
        _check_reference(model.reference)
        _check_learned(model)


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
    _require(_within(reference.ambiguous, offsets[-1]), "ambiguous bases")


def _check_learned(model: Model) -> None:
    learned, count = model.learned, len(model.reference)
    shapes: dict[str, tuple[int, ...]] = {}
    if model.method == "hybrid":
        outcomes = model.reference.depths.max() + 1
        shapes = network.shapes(features.feature_count(model.reference), outcomes)
        _require((learned["spread"] > 1e-3).all(), "network")
    elif model.method == "plsnn":
        points, components = learned["points"].shape
        shapes = {
            "centre": (count,),
            "duals": (count, components),
            "points": (points, components),
            "point_of": (count,),
        }
        _require(_within(learned["point_of"], points), "projection")
    _require({name: array.shape for name, array in learned.items()} == shapes, "shapes")
    for name, array in learned.items():
        _require(
            array.dtype.kind in "fi" and (np.abs(array) < np.float64(1e15)).all(),
            f"array {name}",
        )


def _rises(bounds: np.ndarray, longest: int) -> bool:
    steps = np.diff(bounds)
    return bounds[0] == 0 and steps.min() > 0 and steps.max() <= longest


def _within(indices: np.ndarray, count: int) -> bool:
    return indices.dtype == np.int64 and bool(((indices >= 0) & (indices < count)).all())


def _model(bundle: Bundle) -> Model:
    info, arrays = bundle.info, bundle.arrays
    reference = Reference(
        [tuple(lineage) for lineage in info["taxa"]],
        info["separator"],
        **{name: arrays[name] for name in _REFERENCE},
    )
    learned = {name: array for name, array in arrays.items() if name not in _REFERENCE}
    return Model(info["method"], info["word_length"], info["priors"], reference, learned)


def read_model(data: KmerTaxonomyModelDirectoryFormat) -> Model:
    return _model(data.read())


def write_model(data: Model) -> KmerTaxonomyModelDirectoryFormat:
    info = {
        "method": data.method,
        "word_length": data.word_length,
        "priors": data.priors,
        "separator": data.reference.separator,
        "taxa": data.reference.taxa,
    }
    arrays = {name: getattr(data.reference, name) for name in _REFERENCE}
    return KmerTaxonomyModelDirectoryFormat.write(Bundle(info, arrays | data.learned))


def register(plugin: Plugin) -> None:
    register_bundle(
        plugin,
        KmerTaxonomyModel,
        KmerTaxonomyModelDirectoryFormat,
        "A trained taxonomic classifier, as arrays and JSON.",
        [read_model, write_model],
    )
