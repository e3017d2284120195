"""The tables that trait models give: predictions, effects and scores."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from q2_types.feature_data import FeatureData
from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle, table_views
from q2_otukernel.core.gp.trait import Trait
from q2_otukernel.core.partitions import Part

TraitPredictions = SemanticType("TraitPredictions", variant_of=SampleData.field["type"])
TraitEffects = SemanticType("TraitEffects", variant_of=FeatureData.field["type"])
TraitModelScores = SemanticType("TraitModelScores")
TraitPredictionScores = SemanticType("TraitPredictionScores")
TraitValidationPart = SemanticType("TraitValidationPart")


class _FiniteTableFormat(BundleFormat):
    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        if bundle.table is None or not bundle.table.index.is_unique:
            raise ValueError("it has no table, or repeats an id")
        if not np.isfinite(bundle.table.select_dtypes("number").to_numpy(float)).all():
            raise ValueError("a number is missing")


class TraitPredictionsDirectoryFormat(_FiniteTableFormat):
    """``info`` names the ``trait``, and gives its ``classes`` and the ``interval``."""

    columns = ("prediction", "novelty", "unseen")

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        trait = Trait(bundle.info["trait"], bundle.info["classes"])
        table: pd.DataFrame = bundle.table
        numbers = table[trait.probability_columns or ["prediction", "sd", "lower", "upper"]]
        if not 0 < bundle.info["interval"] < 1 or (numbers.dtypes != "float64").any():
            raise ValueError("its uncertainties are not numbers")


class TraitEffectsDirectoryFormat(_FiniteTableFormat):
    pass


class TraitModelScoresDirectoryFormat(_FiniteTableFormat):
    columns = ("fold", "model", "lml", "lpd", "trivial_lpd", "log_bayes_factor", "kernel")


class TraitPredictionScoresDirectoryFormat(_FiniteTableFormat):
    columns = ("value", "lower", "upper", "baseline")


class TraitValidationPartDirectoryFormat(_FiniteTableFormat):
    """Some folds' predictions, with their ``scores`` in ``info``.

    One part of a run also has the ``explanation`` of the model of all samples.
    """

    version = 2

    def migrated(self, bundle: Bundle, version: int) -> Bundle:
        return replace(bundle, info=bundle.info | {"explanation": None})

    def check(self, bundle: Bundle) -> None:
        super().check(bundle)
        info = bundle.info
        Part(**info["part"])
        scored = {row["fold"] for row in info["scores"]}
        table: pd.DataFrame = bundle.table
        if scored != set(table["fold"]) or not info["description"]["trait"]:
            raise ValueError("its scores and its predictions are of different folds")


def register(plugin: Plugin) -> None:
    def add(type_: Any, format_: Any, description: str, metadata: bool = False) -> None:
        views = table_views(format_, metadata=metadata)
        register_bundle(plugin, type_, format_, description, views)

    about = "Each sample's predicted trait, with its uncertainty and the sample's novelty."
    add(SampleData[TraitPredictions], TraitPredictionsDirectoryFormat, about, metadata=True)
    about = "Each feature's effect on a trait, with its uncertainty."
    add(FeatureData[TraitEffects], TraitEffectsDirectoryFormat, about, metadata=True)
    about = "The training objective and held-out density of each fold's models."
    add(TraitModelScores, TraitModelScoresDirectoryFormat, about)
    about = "How good some predictions are, by each measure, with intervals and baselines."
    add(TraitPredictionScores, TraitPredictionScoresDirectoryFormat, about)
    about = "Some folds of a cross-validation, within cross-validate-traits."
    add(TraitValidationPart, TraitValidationPartDirectoryFormat, about)
