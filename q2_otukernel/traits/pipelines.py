"""Cross-validation in partitions, and the evaluation of predictions, with reports."""

from q2_otukernel.core.gp.trait import INTERVAL
from q2_otukernel.traits.validation import FOLDS


def cross_validate_traits(
    ctx,
    table,
    sequences,
    metadata,
    column,
    taxonomy=None,
    subject_column=None,
    covariates=None,
    folds=FOLDS,
    search="auto",
    average=True,
    kernel=None,
    k=None,
    mismatches=None,
    gaps=None,
    normalize=True,
    transform=None,
    sample_kernel=None,
    interval=INTERVAL,
    num_partitions=1,
    seed=0,
    threads=1,
):
    own = "ctx", "taxonomy", "num_partitions"
    shared = {name: value for name, value in locals().items() if name not in (*own, "own")}
    count = min(num_partitions, folds)
    # The last job has the fewest folds, so it also fits and explains the whole model.
    parts = [
        ctx.get_action("otukernel", "_cross_validate_traits_part")(
            **shared, partition=i, num_partitions=count, explain=i == count - 1
        ).part
        for i in range(count)
    ]
    predictions, scores = ctx.get_action("otukernel", "_collate_trait_folds")(parts)
    (visualization,) = ctx.get_action("otukernel", "_summarize_trait_validation")(
        predictions, scores, parts[-1], taxonomy
    )
    return predictions, scores, visualization


def evaluate_predictions(
    ctx, predictions, metadata, column, subject_column=None, positive_class=None
):
    given = predictions, metadata, column, subject_column, positive_class
    (scores,) = ctx.get_action("otukernel", "_evaluate_predictions_result")(*given)
    (visualization,) = ctx.get_action("otukernel", "_evaluate_predictions_report")(*given)
    return scores, visualization
