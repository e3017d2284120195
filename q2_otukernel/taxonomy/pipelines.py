"""Classification and its cross-validation, as tasks that QIIME 2 can hand to a cluster."""

from q2_otukernel.core.taxonomy.model import NOVEL_SHARE


def classify_partitioned(
    ctx,
    reads,
    classifier,
    class_weight=None,
    confidence=None,
    novel_share=NOVEL_SHARE,
    threads=1,
    seed=0,
    num_partitions=1,
):
    arguments = {name: value for name, value in locals().items() if name != "ctx"}
    classify = ctx.get_action("otukernel", "_classify_part")
    collate = ctx.get_action("otukernel", "_collate_classifications")
    parts = [classify(**arguments, partition=i).part for i in range(num_partitions)]
    return collate(parts).classification


def cross_validate_classifiers(
    ctx,
    reference_reads,
    reference_taxonomy,
    methods=None,
    word_lengths=None,
    folds=10,
    leave_out="sequences",
    fragment_length=None,
    forward_primer=None,
    reverse_primer=None,
    primer_mismatches=0,
    confidence=None,
    novel_share=NOVEL_SHARE,
    priors="flat",
    components=0,
    threads=1,
    seed=0,
    num_partitions=1,
):
    arguments = {name: value for name, value in locals().items() if name != "ctx"}
    validate = ctx.get_action("otukernel", "_cross_validate_classifiers_part")
    collate = ctx.get_action("otukernel", "_collate_classifier_folds")
    summarize = ctx.get_action("otukernel", "_summarize_classifier_scores")
    parts = [validate(**arguments, partition=i).part for i in range(num_partitions)]
    scores = collate(parts).scores
    return scores, summarize(scores).visualization
