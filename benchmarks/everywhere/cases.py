"""The calls that are timed: every action, and every method of each.

A case reads each required input from the file of that name, unless ``files`` names
another. ``MAKERS`` says how to make the files that a study does not come with.
"""

from dataclasses import dataclass, field
from typing import Any

from q2_otukernel.common import example_data

# The inputs that tell one case of an action from another.
_VARIED = ("sequences", "classifier", "model", "predictions", "result")


@dataclass(frozen=True)
class Case:
    action: str
    parameters: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    @property
    def registered(self) -> Any:
        return example_data.action(self.action)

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
_ADJUSTED = {**_TRAIT, "subject_column": "subject", "covariates": ["age"]}
_CAGED = {"column": "arm", "subject_column": "subject", "nested_in": ["cage"]}
_TRIAL = {"column": "arm", "subject_column": "subject", "interaction": "visit"}
_HALVES = {"num_partitions": 2}
_CLASSIFIERS: dict[str, dict[str, Any]] = {
    **{name: {"method": name} for name in ("rdp", "multinomial", "markov", "nn")},
    "plsnn": {"method": "plsnn", "word_length": 6, "components": 100},
}

# For each file, the case that makes it, and which of its outputs it is.
MAKERS: dict[str, tuple[Case, str]] = {
    **{
        output: (case, output)
        for case, outputs in (
            (Case("find_neighbors"), ["neighbors"]),
            (Case("cluster_features_de_novo"), ["assignments", "stats"]),
            (Case("fit_classifier"), ["classifier"]),
            (Case("classify", files=_READS), ["classification"]),
            (Case("string_kernel", files=_FEW), ["similarity"]),
            (Case("beta_string_kernel"), ["distance_matrix"]),
            (Case("compare_communities", _GROUP), ["result"]),
            (Case("compare_features", _GROUP), ["features", "clades"]),
            (Case("fit_trait_model", _TRAIT), ["model"]),
            (Case("predict_traits"), ["predictions"]),
        )
        for output in outputs
    },
    **{
        file: (Case("fit_classifier", settings), "classifier")
        for file, settings in _CLASSIFIERS.items()
    },
    "few_neighbors": (Case("find_neighbors", files=_FEW), "neighbors"),
    "reference_assignments": (
        Case("cluster_features_de_novo", files={**_FEW, "table": "few_table"}),
        "assignments",
    ),
    "class_model": (Case("fit_trait_model", _GROUP), "model"),
    "classes": (Case("predict_traits", files={"model": "class_model"}), "predictions"),
    "many_groups": (Case("mmd_test", {"column": "batch"}), "result"),
}

# It does next to nothing, so it shows what the framework costs.
EMPTY = Case("_leave_unassigned", files=_READS)
# The path that a study takes, under default settings, with each kind of column.
MAIN = [
    Case("harmonize_features"),
    Case("cluster_features_de_novo"),
    Case("summarize_clustering", files=_optional("assignments", "table")),
    Case("fit_classifier"),
    Case("classify", files=_READS),
    Case("summarize_classification", files=_optional("table")),
    Case("beta_clade_kernel", {"drop_shallow": True}),
    Case("beta_string_kernel"),
    Case("principal_coordinates"),
    *(
        Case(action, column)
        for action in ("mmd_test", "compare_communities", "compare_features")
        for column in (_GROUP, _TRAIT)
    ),
    Case("summarize_mmd"),
    Case("summarize_features", files=_optional("clades")),
    Case("mmd_power", {"replicates": 10}),
    Case("fit_trait_model", _TRAIT),
    Case("fit_trait_model", _GROUP),
    Case("predict_traits"),
    Case("predict_traits", files={"model": "class_model"}),
    Case("evaluate_predictions", _TRAIT),
    Case("evaluate_predictions", _GROUP, {"predictions": "classes"}),
    Case("summarize_trait_model", files=_NAMED),
    Case("core_analysis", _GROUP),
]
METHODS = [
    Case("find_neighbors"),
    Case("find_neighbors", {"cutoff": 0.1}),
    Case("find_neighbors", {"gap_rule": "onegap"}, {"sequences": "alignment"}),
    Case("find_neighbors", {"aligner": "needleman"}),
    Case("find_neighbors_partitioned", _HALVES),
    *(
        Case("cluster_neighbors", {"method": method})
        for method in ("opticlust", "nearest", "furthest", "agc", "dgc")
    ),
    Case("cluster_features_de_novo", {"method": "average"}),
    Case("cluster_features_de_novo", {"split_level": 3}, _NAMED),
    Case(
        "cluster_features_fit",
        files={
            "reference_sequences": "few_sequences",
            **_optional("reference_assignments"),
        },
    ),
    Case("evaluate_clustering"),
    Case("consensus_taxonomy", files=_NAMED),
    *(
        case
        for file, settings in _CLASSIFIERS.items()
        for case in (
            Case("fit_classifier", settings),
            Case("classify", files={**_READS, "classifier": file}),
        )
    ),
    Case("classify_partitioned", _HALVES, _READS),
    Case("cross_validate_classifiers", {"methods": ["rdp"], "word_lengths": [8]}),
    Case("string_kernel", files=_FEW),
    Case("plot_string_kernel", files=_NAMED),
    Case("beta_string_kernel", {"kernel": "gappy-pair"}),
    Case("beta_string_kernel", {"kernel": "mismatch"}),
    Case("beta_string_kernel", {"transform": "clr", "sampling_depth": 500}),
    Case("mmd_test", {"column": "site", "sample_kernel": "rbf"}),
    Case("mmd_test", _ADJUSTED),
    *(
        Case(action, design)
        for action in ("compare_communities", "compare_features")
        for design in (_ADJUSTED, _CAGED, _TRIAL)
    ),
    Case("mmd_scan", _GROUP),
    Case("simulate_groups"),
    Case("simulate_trait"),
    Case("fit_trait_model", {**_TRAIT, "search": "paper"}),
    Case("trait_effects"),
    Case("cross_validate_traits", _TRAIT),
    Case("cross_validate_traits", _GROUP),
    Case("core_analysis", _ADJUSTED, _optional("classifier")),
]
FIRST_RUNS = [
    EMPTY,
    Case("cluster_features_de_novo"),
    Case("classify", files=_READS),
    Case("compare_communities", {"column": "body-site"}),
    Case("core_analysis", {"column": "body-site"}),
]
LONG_READS = [
    Case("cluster_features_de_novo"),
    Case("find_neighbors", {"cutoff": 0.1}),
    Case("classify", files=_READS),
    Case("beta_string_kernel", {"kernel": "mismatch"}),
    Case("core_analysis", _GROUP),
]
WIDE = [
    Case("find_neighbors", {"cutoff": 0.1}),
    Case("cluster_features_de_novo", {"cutoff": 0.05}),
    Case("cluster_features_de_novo", {"cutoff": 0.1}),
]
TALL = [
    Case("beta_string_kernel"),
    Case("mmd_test", {"column": "batch"}),
    Case("summarize_mmd", files={"result": "many_groups"}),
    Case("compare_features", {"column": "batch"}),
    Case("fit_trait_model", _TRAIT),
    Case("predict_traits"),
]
