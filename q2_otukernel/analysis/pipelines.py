"""The whole chain in one command."""

from q2_otukernel.common.arguments import PERMUTATIONS
from q2_otukernel.common.metadata import column_to_show
from q2_otukernel.core.memo import remembering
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
    transform=None,
    sampling_depth=None,
    permutations=PERMUTATIONS,
    folds=FOLDS,
    seed=0,
    threads=1,
    nested_in=None,
    interaction=None,
    independent_samples=False,
    second_column=None,
):
    # Several steps need the same tree of clades.
    memo = {}

    def run(name, *inputs, **parameters):
        with remembering(memo):
            return ctx.get_action("otukernel", name)(*inputs, **parameters)

    # A misspelt name should not wait for the report.
    column_to_show(metadata, second_column)
    common = {"seed": seed, "threads": threads}
    design = {
        "metadata": metadata,
        "column": column,
        "subject_column": subject_column,
        "covariates": covariates,
        **common,
    }
    levels = {
        "nested_in": nested_in,
        "interaction": interaction,
        "independent_samples": independent_samples,
    }
    study, depth = (table, sequences), {"sampling_depth": sampling_depth}
    # The test comes first, since it checks the metadata. Kernels weigh how alike the
    # sequences are, so they take the features as given: OTUs would only lose detail.
    (result,) = run(
        "compare_communities",
        *study,
        permutations=permutations,
        **design,
        **levels,
        **depth,
    )
    if transform is None:
        (distances,) = run(
            "beta_clade_kernel", *study, drop_shallow=True, **depth, threads=threads
        )
    else:
        (distances,) = run(
            "beta_string_kernel", *study, transform=transform, **depth, **common
        )
    (pcoa,) = run("principal_coordinates", distances)
    otu_table, otu_sequences, assignments, stats = run(
        "cluster_features_de_novo", sequences, table, cutoff=cutoff, **common
    )
    # An OTU has the id of its most abundant feature, so this names the OTUs too.
    if classifier is None:
        (classification,) = run("_leave_unassigned", sequences, table)
        names = {}
    else:
        (classification,) = run("_classify_result", *study, classifier, **common)
        names = {"taxonomy": classification}
    features, clades = run("compare_features", *study, **names, **design, **levels, **depth)
    # Cage mates are alike too, so a fold holds out the outermost level whole.
    design["subject_column"] = nested_in[-1] if nested_in else subject_column
    predictions, part, model = run(
        "_cross_validate_traits_result", *study, folds=folds, **design
    )
    (visualization,) = run(
        "_summarize_analysis",
        *(table, assignments, stats, classification, result, part),
        features=features,
        clades=clades,
        classifier=classifier,
        metadata=metadata if second_column else None,
        second_column=second_column,
        transform=transform,
        **depth,
    )
    return (
        *(otu_table, otu_sequences, assignments, classification, distances, pcoa),
        *(result, predictions, visualization, model, features, clades),
    )
