"""GPTraitModel: a Gaussian process with the training samples that it predicts from."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from qiime2.plugin import Plugin, SemanticType
from scipy import sparse

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.design.covariates import CovariateCoding
from q2_otukernel.core.gp.calibration import Calibration
from q2_otukernel.core.gp.candidates import LOG_RELATIVE_DEPTH, SEARCHES, Candidate
from q2_otukernel.core.gp.depth import Depth
from q2_otukernel.core.gp.model import (
    Clades,
    FixedEffects,
    Member,
    Posterior,
    Selection,
    Training,
    TraitModel,
    class_shares,
)
from q2_otukernel.core.gp.trait import Trait
from q2_otukernel.core.ids import as_ids, require_unique
from q2_otukernel.core.kernels.description import Kernel
from q2_otukernel.core.sequences.encoding import BASES, Sequences

GPTraitModel = SemanticType("GPTraitModel")

# Each array's axes: members, latent functions and, where there are three, samples.
_POSTERIOR = {"objective": 2, "variance": 2, "noise": 2, "precisions": 3, "weights": 3}


class GPTraitModelDirectoryFormat(BundleFormat):
    """Covariates are stored by name and coded on loading, so no order of theirs counts."""

    version = 2

    def check(self, bundle: Bundle) -> None:
        _model(bundle)

    def migrated(self, bundle: Bundle, version: int) -> Bundle:
        basis = _array(bundle.arrays, "basis", "f", (None, None))
        return replace(bundle, info=_from_version_1(bundle.info, basis))


def _write(data: TraitModel) -> GPTraitModelDirectoryFormat:
    training, selection, matrix = data.training, data.selection, data.table.matrix
    info = {
        "sample_ids": data.table.sample_ids.tolist(),
        "feature_ids": data.table.feature_ids.tolist(),
        "values": training.values.tolist(),
        "trait": asdict(training.trait),
        "functions": training.trait.modelled,
        "log_relative_depth": LOG_RELATIVE_DEPTH,
        "covariates": {name: each.tolist() for name, each in data.covariates.items()},
        "fixed_effects": asdict(training.fixed_effects),
        "search": selection.search,
        "searched_samples": selection.samples,
        "log_bayes_factor": selection.log_bayes_factor,
        "objectives": [[asdict(key), value] for key, value in selection.objectives.items()],
        "members": [[asdict(member.candidate), member.weight] for member in data.members],
        "lengthscales": [member.lengthscale for member in data.members],
        "depth": training.depth and asdict(training.depth),
        "calibration": data.calibration and asdict(data.calibration),
    }
    arrays = {
        "counts": matrix.data,
        "count_columns": matrix.indices,
        "count_ends": matrix.indptr,
        "letters": np.frombuffer(data.sequences.letters, np.uint8),
        "offsets": data.sequences.offsets,
        "subjects": training.subjects,
    }
    if data.clades:
        arrays |= asdict(data.clades)
    for name in _POSTERIOR:
        arrays[name] = np.array(
            [[getattr(each, name) for each in member.posteriors] for member in data.members]
        )
    return GPTraitModelDirectoryFormat.write(Bundle(info, arrays))


def _read(data: GPTraitModelDirectoryFormat) -> TraitModel:
    return _model(data.read())


def _from_version_1(info: dict[str, Any], basis: np.ndarray) -> dict[str, Any]:
    """Name what version 1 left to the order and the constants of the code that wrote it."""
    fixed, classes = info["fixed_effects"], info["trait"]["classes"]
    columns, covariates = list(basis.T[fixed["intercept"] :] / fixed["sd"]), {}
    for name, (mean, sd) in dict(fixed["coding"]["scales"]).items():
        covariates[name] = mean + sd * columns.pop(0)
    for name, levels in dict(fixed["coding"]["levels"]).items():
        codes = sum(code * columns.pop(0) for code in range(1, len(levels)))
        covariates[name] = np.take(levels, np.int64(codes))
    functions = classes[1:] if len(classes) == 2 else classes or [info["trait"]["name"]]
    named = {"covariates": covariates, "functions": functions, "log_relative_depth": 1e4}
    medians = [None] * len(info["members"])
    return info | named | {"depth": None, "calibration": None, "lengthscales": medians}


def _model(bundle: Bundle) -> TraitModel:
    info, arrays = bundle.info, bundle.arrays
    table = _table(_ids(info["sample_ids"]), _ids(info["feature_ids"]), arrays)
    covariates = pd.DataFrame(info["covariates"], table.sample_ids)
    training = _training(covariates, info, arrays)
    fitted = info["functions"], info["log_relative_depth"]
    wanted = training.trait.modelled, LOG_RELATIVE_DEPTH
    _require(fitted == wanted, f"its functions and depth are {fitted}, not {wanted}")
    objectives, weights = (
        {_candidate(**key): float(value) for key, value in info[name]}
        for name in ("objectives", "members")
    )
    factor = float(info["log_bayes_factor"])
    _require(
        info["search"] in SEARCHES
        and np.isfinite([factor, *objectives.values()]).all()
        and weights.keys() <= objectives.keys()
        and min(weights.values()) > 0
        and np.isclose(sum(weights.values()), 1),
        "its search and its members do not agree",
    )
    _require(training.depth or not any(x.by_depth for x in weights), "it has no depth")
    samples = int(info["searched_samples"])
    return TraitModel(
        table,
        _sequences(table.feature_ids, arrays),
        covariates,
        training,
        Selection(info["search"], samples, objectives, weights, factor),
        _members(weights, info["lengthscales"], training, arrays),
        _clades(len(table.feature_ids), arrays) if training.depth else None,
        _calibration(info["calibration"], training.trait),
    )


def _clades(features: int, arrays: dict[str, Any]) -> Clades:
    tips = _array(arrays, "tips", "i", (None,))
    nodes = 2 * len(tips) - 1
    parents = _array(arrays, "parents", "i", (nodes,))
    heights = _array(arrays, "heights", "f", (nodes,))
    homes = _array(arrays, "homes", "i", (features,))
    twigs = _array(arrays, "twigs", "f", (features,))
    _require(
        ((tips >= 0) & (tips < features)).all()
        and ((homes >= 0) & (homes < nodes) & (twigs >= 0)).all()
        and parents[-1] == parents.max() == nodes - 1
        and (parents > np.arange(nodes))[:-1].all()
        and (heights[parents] >= heights).all(),
        "its clades are no tree",
    )
    return Clades(tips, parents, heights, homes, twigs)


def _calibration(stored: dict[str, Any] | None, trait: Trait) -> Calibration | None:
    if stored is None:
        return None
    found = Calibration(
        **{name: [float(x) for x in each] for name, each in dict(stored).items()}
    )
    count = len(trait.classes)
    _require(
        (len(found.scales), len(found.offsets), len(found.floors))
        == (count or 1, count, count)
        and np.isfinite([*found.scales, *found.offsets]).all()
        and min(found.scales + found.floors) > 0
        and sum(found.floors) < 1,
        "its calibration does not suit its trait",
    )
    return found


def _ids(texts: list[str]) -> np.ndarray:
    _require(
        isinstance(texts, list) and set(map(type, texts)) == {str} and all(texts),
        "a name is not text",
    )
    ids = as_ids(texts)
    require_unique(ids, "a list of names")
    return ids


def _table(samples: np.ndarray, features: np.ndarray, arrays: dict[str, Any]) -> Counts:
    counts = _array(arrays, "counts", "f", (None,))
    columns = _array(arrays, "count_columns", "i", counts.shape)
    ends = _array(arrays, "count_ends", "i", (len(samples) + 1,))
    _require(
        ends[0] == 0
        and ends[-1] == len(counts)
        and (ends[1:] > ends[:-1]).all()
        and ((columns >= 0) & (columns < len(features)) & (counts > 0)).all(),
        "its table is not one of counts",
    )
    matrix = sparse.csr_matrix((counts, columns, ends), (len(samples), len(features)))
    _require(matrix.has_canonical_format, "its table has repeated entries")
    return Counts(samples, features, matrix)


def _sequences(ids: np.ndarray, arrays: dict[str, Any]) -> Sequences:
    letters = arrays["letters"].tobytes()
    offsets = _array(arrays, "offsets", "i", (len(ids) + 1,))
    _require(
        offsets[0] == 0
        and offsets[-1] == len(letters)
        and (offsets[1:] >= offsets[:-1]).all()
        and not letters.translate(None, BASES),
        "its sequences are not DNA",
    )
    return Sequences(ids, letters, offsets)


def _training(covariates: pd.DataFrame, info: dict, arrays: dict[str, Any]) -> Training:
    count, trait, stored = len(covariates), Trait(**info["trait"]), info["fixed_effects"]
    _ids([trait.name])
    values = np.array(info["values"], object if trait.classes else float)
    if trait.classes:
        sound = _ids(trait.classes).tolist() == sorted(set(info["values"]))
    else:
        sound = bool(np.isfinite([trait.mean, trait.sd, *values]).all())
    _require(
        sound and trait.sd > 0 and values.shape == (count,) and len(set(values)) > 1,
        "its trait and its values do not agree",
    )
    scales, levels = dict(stored["coding"]["scales"]), dict(stored["coding"]["levels"])
    fixed = FixedEffects(CovariateCoding(scales, levels), stored["intercept"], stored["sd"])
    _require(
        isinstance(fixed.intercept, bool)
        and 0 < fixed.sd < np.inf
        and all(np.isfinite(mean) and 0 < sd < np.inf for mean, sd in scales.values()),
        "its covariates have no scale",
    )
    for labels in levels.values():
        _ids(labels)
    subjects, basis = _array(arrays, "subjects", "i", (count,)), fixed.basis(covariates)
    _require(np.isfinite(basis).all(), "a covariate's value is missing")
    depth = None if info["depth"] is None else Depth(**info["depth"])
    shares = class_shares(trait, values)
    return Training(np.arange(count), values, subjects, trait, fixed, basis, shares, depth)


def _members(
    weights: dict[Candidate, float],
    lengthscales: list[float | None],
    training: Training,
    arrays: dict[str, Any],
) -> list[Member]:
    shape = len(weights), *training.targets.shape
    fields = {name: _array(arrays, name, "f", shape[:n]) for name, n in _POSTERIOR.items()}
    least = min(fields[name].min() for name in ("variance", "noise", "precisions"))
    _require(least > 0, "a variance is not positive")
    _require(
        all(each is None or 0 < each < np.inf for each in lengthscales),
        "a lengthscale is not positive",
    )

    def posterior(*index: int) -> Posterior:
        return Posterior(**{name: array[index] for name, array in fields.items()})

    return [
        Member(
            candidate, weight, [posterior(i, j) for j in range(shape[1])], lengthscales[i]
        )
        for i, (candidate, weight) in enumerate(weights.items())
    ]


def _candidate(
    kernel: dict[str, Any], transform: str, sample_kernel: str, clades: bool = False
) -> Candidate:
    return Candidate(Kernel(**kernel), transform, sample_kernel, bool(clades))


def _array(
    arrays: dict[str, Any], name: str, kind: str, shape: tuple[int | None, ...]
) -> np.ndarray:
    """Return finite 64-bit numbers of this shape, in which None is any length."""
    array = arrays[name]
    _require(
        array.dtype.kind == kind
        and array.ndim == len(shape)
        and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
        and np.isfinite(array).all(),
        f"its array {name!r} has the wrong kind, shape or values",
    )
    return np.ascontiguousarray(array, f"{kind}8")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def register(plugin: Plugin) -> None:
    register_bundle(
        plugin,
        GPTraitModel,
        GPTraitModelDirectoryFormat,
        "A Gaussian process that predicts a trait. It holds its training samples.",
        [_write, _read],
    )
