"""Every action and method, in an order in which each finds its inputs.

A case reads each required input from the file of that name, unless ``files`` names
another, and the first case of an action leaves its outputs for the later ones.
"""

from dataclasses import dataclass, field
from typing import Any

from qiime2.sdk import PluginManager

_VARIED = ("sequences", "classifier")


@dataclass(frozen=True)
class Case:
    action: str
    parameters: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    keeps: dict[str, str] | None = None

    @property
    def registered(self) -> Any:
        return PluginManager().plugins["otukernel"].actions[self.action]

    @property
    def inputs(self) -> dict[str, str]:
        specs = self.registered.signature.inputs.items()
        return {name: name for name, spec in specs if not spec.has_default()} | self.files

    def __str__(self) -> str:
        settings = (f"{name}={value}" for name, value in self.parameters.items())
        name = self.action.lstrip("_").replace("_", "-")
        text = " ".join([name, *settings]).replace("'", "")
        other = [
            file for name, file in self.files.items() if name in _VARIED and file != name
        ]
        return text + "".join(f" ({file.replace('_', ' ')})" for file in other)


def _optional(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_READS = {"reads": "sequences"}
_NAMED = {"taxonomy": "classification"}
_FEW = {"sequences": "few_sequences"}
_TRAIT, _GROUP = {"column": "trait"}, {"column": "group"}
_ADJUSTED = {"subject_column": "subject", "covariates": ["age"]}
_HALVES = {"num_partitions": 2}


# The settings of the classifiers that a study's folder holds, by file.
CLASSIFIERS: dict[str, dict[str, Any]] = {
    "classifier": {},
    **{name: {"method": name} for name in ("rdp", "multinomial", "markov", "nn")},
    "plsnn": {"method": "plsnn", "word_length": 6, "components": 100},
}


def _classifier(file: str) -> list[Case]:
    return [
        Case("fit_classifier", CLASSIFIERS[file], keeps={}),
        Case("classify", files={**_READS, "classifier": file}),
    ]


# Each area's default path.
MAIN = [
    Case("harmonize_features"),
    Case("find_neighbors"),
    Case("cluster_features_de_novo"),
    Case("summarize_clustering", files=_optional("assignments", "table")),
    *_classifier("classifier"),
    Case("beta_string_kernel"),
    Case("beta_clade_kernel", {"drop_shallow": True}, keeps={}),
    Case("mmd_test", _GROUP),
    Case("compare_communities", _GROUP),
    Case("summarize_mmd"),
    Case("compare_features", _GROUP),
    Case("summarize_features", files=_optional("clades")),
    Case("fit_trait_model", _TRAIT),
    Case("predict_traits"),
    Case("evaluate_predictions", _TRAIT, keeps={}),
    Case("summarize_trait_model", files=_NAMED),
]
OTHERS = [
    Case("find_neighbors", {"cutoff": 0.1}),
    Case("find_neighbors", {"gap_rule": "onegap"}, {"sequences": "alignment"}),
    Case("find_neighbors", {"aligner": "needleman"}),
    Case("find_neighbors", files=_FEW, keeps={"neighbors": "few_neighbors"}),
    Case("find_neighbors_partitioned", _HALVES, keeps={}),
    *(
        Case("cluster_neighbors", {"method": method}, keeps={})
        for method in ("opticlust", "nearest", "furthest", "agc", "dgc")
    ),
    Case("cluster_features_de_novo", {"method": "average"}),
    Case("cluster_features_de_novo", {"split_level": 3}, _NAMED),
    Case(
        "cluster_features_de_novo",
        files={**_FEW, "table": "few_table"},
        keeps={"assignments": "reference_assignments"},
    ),
    Case("cluster_features_fit", files={"reference_sequences": "few_sequences"}, keeps={}),
    Case("evaluate_clustering", keeps={}),
    Case("consensus_taxonomy", files=_NAMED),
    *(case for file in list(CLASSIFIERS)[1:] for case in _classifier(file)),
    Case("classify_partitioned", _HALVES, _READS, keeps={}),
    Case("summarize_classification", files=_optional("table")),
    Case("_leave_unassigned", files=_READS, keeps={}),
    Case("cross_validate_classifiers", {"methods": ["rdp"], "word_lengths": [8]}, keeps={}),
    Case("string_kernel", files=_FEW),
    Case("plot_string_kernel", files=_NAMED),
    Case("beta_string_kernel", {"kernel": "gappy-pair"}),
    Case("beta_string_kernel", {"kernel": "mismatch"}),
    Case("beta_string_kernel", {"transform": "clr", "sampling_depth": 500}),
    Case("principal_coordinates"),
    Case("mmd_test", {"column": "site", "sample_kernel": "rbf"}),
    Case("mmd_test", {**_TRAIT, **_ADJUSTED}),
    Case("compare_communities", {**_TRAIT, **_ADJUSTED}),
    Case("mmd_scan", _GROUP, keeps={}),
    Case("simulate_groups"),
    Case("simulate_trait"),
    Case("mmd_power", {"replicates": 10}),
    Case("fit_trait_model", _GROUP),
    Case("fit_trait_model", {**_TRAIT, "search": "paper"}),
    Case("trait_effects"),
    Case("cross_validate_traits", _TRAIT, keeps={}),
    Case("core_analysis", {**_TRAIT, **_ADJUSTED}, _optional("classifier"), keeps={}),
]

FIRST_RUNS = [
    Case("_leave_unassigned", files=_READS),
    *MAIN,
    Case("classify", files={**_READS, "classifier": "rdp"}),
    Case("beta_string_kernel", {"kernel": "mismatch"}),
    Case("simulate_groups"),
    Case("fit_trait_model", _GROUP),
]
LONG_READS = [
    *(case for case in MAIN if case.action != "fit_classifier"),
    Case("find_neighbors", {"cutoff": 0.1}),
    Case("beta_string_kernel", {"kernel": "mismatch"}),
]
WIDE = [
    Case("find_neighbors", {"cutoff": 0.1}),
    Case("cluster_neighbors", {"cutoff": 0.05}),
    Case("cluster_features_de_novo", {"cutoff": 0.05}),
    Case("cluster_features_de_novo", {"cutoff": 0.1}),
]
TALL = [
    Case("beta_string_kernel"),
    Case("mmd_test", {"column": "batch"}),
    Case("summarize_mmd"),
    Case("fit_trait_model", _TRAIT),
    Case("predict_traits"),
    Case("summarize_trait_model"),
]
