"""Store one small artifact of each kind, with its answers: python -m tests.stored.store

Run it once, on a release. The folder also holds the inputs of those answers, so that
it stands whatever becomes of the packaged example.
"""

import hashlib
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from qiime2 import Metadata
from qiime2.sdk import PluginManager

from q2_otukernel import __version__
from q2_otukernel.common import example_data
from tests.support import (
    import_text,
    mutated,
    random_dna,
    read_records,
    reverse_complement,
    sequences_artifact,
    table_artifact,
)

CLASSIFIERS = "hybrid", "rdp", "multinomial", "markov", "nn", "plsnn"
SHARED_FILE = "label Group numOtus Otu1 Otu2\n0.01 gut 2 5 1\n0.03 gut 1 6\n"
TRAITS = "trait", "group", "stage"


def digest(artifact):
    """Hash each column of an artifact's table view, and its index, if it has that view."""
    if artifact.type.name.endswith(("Model", "Part", "OTUTables")):
        return None
    frame = artifact.view(pd.DataFrame)
    columns = {"(index)": frame.index, **dict(frame.items())}
    return {
        name: hashlib.sha256(repr(values.tolist()).encode()).hexdigest()[:12]
        for name, values in columns.items()
    }


def classifiers(run, rng):
    """Train on some genes, and name reads that range from certain to hopeless."""
    regions = read_records(example_data.FOLDER / "rep-seqs.fasta.gz")
    genes = read_records(example_data.FOLDER / "reference-seqs.fasta.gz")
    reference = sequences_artifact(dict(list(genes.items())[:70]))
    taxonomy = example_data.reference_taxonomy()
    reads = {"random": random_dna(rng, 250)}
    for i, text in enumerate(list(regions.values())[:90]):
        text = mutated(rng, text, (0, 4, 12, 25)[i % 4])[: (None, None, 120)[i % 3]]
        reads[f"read{i:02}"] = text if i % 5 else reverse_complement(text)
    made = {"input-reads": sequences_artifact(reads)}
    for method in CLASSIFIERS:
        (model,) = run.fit_classifier(reference, taxonomy, method)
        made[f"classifier-{method}"] = model
        (made[f"answer-{method}"],) = run.classify(made["input-reads"], model)
    (made["classification-part"],) = run._classify_part(made["input-reads"], model)
    (part,) = run._cross_validate_classifiers_part(reference, taxonomy, ["rdp"], folds=2)
    made["classifier-folds-part"] = part
    (made["classifier-scores"],) = run._collate_classifier_folds([part])
    return made


def trait_models(run, counts, regions, metadata):
    """Train on most samples; predict the others, from a shorter run with new features."""
    training = table_artifact(counts.iloc[:44, :30]), sequences_artifact(regions), metadata
    new = counts.iloc[44:, 3:].add_prefix("new-")
    shorter = {f"new-{id_}": text[:200] for id_, text in regions.items()}
    made = {
        "input-table": table_artifact(new),
        "input-sequences": sequences_artifact(shorter),
    }
    design = {"subject_column": "subject", "covariates": ["age", "site"]}
    for column in TRAITS:
        (model,) = run.fit_trait_model(*training, column, **design)
        made[f"model-{column}"] = model
        (made[f"predictions-{column}"],) = run.predict_traits(
            model, made["input-table"], made["input-sequences"], metadata
        )
    (made["effects"],) = run.trait_effects(made["model-trait"])
    (part,) = run._cross_validate_traits_part(*training, "stage", **design, folds=2)
    made["trait-folds-part"] = part
    made["held-out-predictions"], made["trait-scores"] = run._collate_trait_folds([part])
    (made["prediction-scores"],) = run._evaluate_predictions_result(
        made["held-out-predictions"], metadata, "stage"
    )
    return made


def other_results(run, table, sequences, metadata):
    *_, assignments, stats = run.cluster_features_de_novo(sequences, table)
    (part,) = run._find_neighbors_part(sequences, 0, 1, 0.05)
    (distances,) = run.beta_string_kernel(table, sequences)
    design = {"subject_column": "subject", "covariates": ["age"], "permutations": 99}
    return {
        "assignments": assignments,
        "clustering-stats": stats,
        "otu-tables": import_text("OTUTables", SHARED_FILE, "MothurSharedFormat"),
        "neighbors-part": part,
        "neighbors": run._collate_neighbors([part])[0],
        "similarity": run.string_kernel(sequences)[0],
        "kernel-test": run.mmd_test(distances, metadata, "stage", **design)[0],
        "feature-differences": run.compare_features(table, sequences, metadata, "group")[0],
        "kernel-scan": run.mmd_scan(table, sequences, metadata, "trait", **design)[0],
        "simulated-labels": run.simulate_trait(table, example_data.phylogeny(), 0.5, 6)[1],
    }


def store(folder):
    run = SimpleNamespace(**PluginManager().plugins["otukernel"].actions)
    counts = example_data.table().view(pd.DataFrame)
    counts = counts[counts.sum().nlargest(34).index]
    regions = read_records(example_data.FOLDER / "rep-seqs.fasta.gz")
    regions = {id_: regions[id_] for id_ in counts.columns}
    samples = example_data.metadata().to_dataframe()
    samples["stage"] = pd.qcut(samples["trait"], 3, ["low", "middle", "high"]).astype(str)
    samples["site"] = np.resize(["north", "north", "south", "south", "west"], len(samples))
    metadata = Metadata(samples)
    made = classifiers(run, np.random.default_rng(0))
    made |= trait_models(run, counts, regions, metadata)
    made |= other_results(
        run, table_artifact(counts), sequences_artifact(regions), metadata
    )
    folder.mkdir()
    metadata.save(str(folder / "input-metadata.tsv"))
    for name, artifact in made.items():
        artifact.save(str(folder / name))
    ours = {
        name: each
        for name, each in made.items()
        if not name.startswith(("input", "answer"))
    }
    tables = {name: columns for name, each in ours.items() if (columns := digest(each))}
    (folder / "tables.json").write_text(json.dumps(tables, indent=1) + "\n")


if __name__ == "__main__":
    store(Path(__file__).parent / __version__)
