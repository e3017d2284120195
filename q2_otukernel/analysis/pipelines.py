"""The whole chain in one command."""

from q2_otukernel.common.arguments import PERMUTATIONS
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM
from q2_otukernel.core.neighbors.graph import DEFAULT_CUTOFF
from q2_otukernel.traits.validation import FOLDS


def core_analysis(
    ctx,
    table,
    sequences,
    metadata,
    column,
    classifier=None,
    subject_column=None,
    covariates=None,
    cutoff=DEFAULT_CUTOFF,
    transform=DEFAULT_TRANSFORM,
    sampling_depth=None,
    permutations=PERMUTATIONS,
    folds=FOLDS,
    seed=0,
    threads=1,
):
    def run(name, *inputs, **parameters):
        return ctx.get_action("otukernel", name)(*inputs, **parameters)

    common = {"seed": seed, "threads": threads}
    design = {
        "metadata": metadata,
        "column": column,
        "subject_column": subject_column,
        "covariates": covariates,
        **common,
    }
    # The quick steps that check the metadata come first. Kernels weigh how alike the
    # sequences are, so they take the features as given: OTUs would only lose detail.
    scaling = {"transform": transform, "sampling_depth": sampling_depth}
    (distances,) = run("beta_string_kernel", table, sequences, **scaling, **common)
    (result,) = run("mmd_test", distances, permutations=permutations, **design)
    (pcoa,) = run("principal_coordinates", distances)
    otu_table, otu_sequences, assignments, stats = run(
        "cluster_features_de_novo", sequences, table, cutoff=cutoff, **common
    )
    if classifier is None:
        (classification,) = run("leave_unassigned", otu_sequences)
    else:
        (classification,) = run("classify", otu_sequences, classifier, **common)
    (part,) = run("cross_validate_traits_part", table, sequences, folds=folds, **design)
    predictions, scores = run("collate_trait_folds", [part])
    (model,) = run("fit_trait_model", table, sequences, **design)
    otus = otu_table, assignments, stats, classification
    (visualization,) = run(
        "summarize_analysis", *otus, result, predictions, scores, model, threads=threads
    )
    return (
        *(otu_table, otu_sequences, assignments, classification, distances, pcoa),
        *(result, predictions, visualization),
    )
