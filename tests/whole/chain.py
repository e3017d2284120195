"""Run every action on one small study, each on the outputs of those before it."""

import warnings
from dataclasses import dataclass, replace

import pandas as pd
from qiime2 import Metadata, Visualization
from skbio import DistanceMatrix, OrdinationResults

from q2_otukernel.common import example_data
from q2_otukernel.core.errors import InputError
from tests.support import import_text, read_records, table_artifact

_TRAIT, _GROUP = {"column": "trait"}, {"column": "group"}
# Each action's parameters. The other actions run within these pipelines.
STEPS = {
    "_leave_unassigned": {},
    "classify_partitioned": {"num_partitions": 2},
    "classify": {},
    "summarize_classification": {},
    "harmonize_features": {},
    "find_neighbors": {},
    "find_neighbors_partitioned": {"num_partitions": 2},
    "cluster_neighbors": {},
    "cluster_features_de_novo": {},
    "cluster_features_fit": {},
    "evaluate_clustering": {},
    "consensus_taxonomy": {},
    "summarize_clustering": {},
    "string_kernel": {},
    "plot_string_kernel": {},
    "beta_clade_kernel": {},
    "beta_string_kernel": {},
    "principal_coordinates": {},
    "compare_communities": _GROUP,
    "compare_features": _GROUP,
    "summarize_features": {},
    "mmd_test": _GROUP,
    "summarize_mmd": {},
    "mmd_scan": {**_GROUP, "k_values": [4, 12]},
    "simulate_groups": {"samples_per_group": 3, "epsilon": 0.5},
    "simulate_trait": {"samples": 6, "epsilon": 0.5},
    "mmd_power": {"sample_sizes": [3], "epsilons": [0.5], "replicates": 10},
    "fit_trait_model": _TRAIT,
    "predict_traits": {},
    "trait_effects": {},
    "summarize_trait_model": {},
    "cross_validate_traits": {**_TRAIT, "folds": 2},
    "core_analysis": {**_GROUP, "folds": 2},
    "evaluate_predictions": _GROUP,
}
_SOURCES = {
    "reads": "sequences",
    "reference_sequences": "sequences",
    "reference_assignments": "assignments",
    "taxonomy": "classification",
}


@dataclass(frozen=True)
class Study:
    """Samples by features, {id: text} and the samples' metadata."""

    counts: pd.DataFrame
    records: dict
    samples: pd.DataFrame

    @classmethod
    def example(cls):
        counts = example_data.table().view(pd.DataFrame)
        counts = counts[counts.sum().nlargest(24).index].sample(15, random_state=0)
        records = read_records(example_data.FOLDER / "rep-seqs.fasta.gz")
        samples = example_data.metadata().to_dataframe().loc[counts.index]
        records = {id_: records[id_] for id_ in counts.columns}
        return cls(counts, records, samples.rename_axis("id"))

    def renamed(self, features, samples):
        return replace(
            self,
            counts=self.counts.rename(columns=features, index=samples),
            records={features.get(id_, id_): text for id_, text in self.records.items()},
            samples=self.samples.rename(index=samples),
        )

    def inputs(self):
        fasta = "".join(f">{id_}\n{text}\n" for id_, text in self.records.items())
        quoted = sorted(id_.replace("'", "''") for id_ in self.counts.columns)
        tips = [f"'{id_}':{1 + i / 100}" for i, id_ in enumerate(quoted)]
        clades = (f"({','.join(tips[i : i + 3])}):9" for i in range(0, len(tips), 3))
        return {
            "table": table_artifact(self.counts),
            "sequences": import_text("FeatureData[Sequence]", fasta, "LenientFASTAFormat"),
            "phylogeny": import_text("Phylogeny[Rooted]", f"({','.join(clades)});"),
            "metadata": Metadata(self.samples),
        }


def run_chain(plugin, study, made, threads=1):
    """Return each action's outputs or InputError; ``made`` stands in for lost outputs."""
    made, outcomes = {**made, **study.inputs()}, {}
    for name, parameters in STEPS.items():
        signature = plugin.actions[name].signature
        wanted = [*signature.inputs, *signature.parameters]
        given = {"threads": threads, **made, **parameters}
        arguments = {
            key: given[_SOURCES.get(key, key)]
            for key in wanted
            if _SOURCES.get(key, key) in given
        }
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                results = plugin.actions[name](**arguments)
        except InputError as error:
            outcomes[name] = error
        else:
            outcomes[name] = dict(zip(results._fields, results, strict=True))
            made |= outcomes[name]
    return outcomes


def tables_of(outcomes):
    """Return {(action, output): DataFrame} for all but reports, models and errors."""
    return {
        (action, name): _table(result)
        for action, outputs in outcomes.items()
        if not isinstance(outputs, InputError)
        for name, result in outputs.items()
        if not isinstance(result, Visualization) and name != "model"
    }


def _table(artifact):
    kind = str(artifact.type)
    if kind == "DistanceMatrix":
        return artifact.view(DistanceMatrix).to_data_frame()
    if kind == "PCoAResults":
        return artifact.view(OrdinationResults).samples
    if kind == "FeatureData[Sequence]":
        return artifact.view(pd.Series).map(str).to_frame()
    return artifact.view(pd.DataFrame)
