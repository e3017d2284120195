"""The arguments of work that is split into partitions."""

from qiime2.plugin import Int, Range

from q2_otukernel.registration.common import Arguments

NUM_PARTITIONS: Arguments = {
    "num_partitions": (
        Int % Range(1, 1000, inclusive_end=True),
        "Tasks to split the work into. The result does not depend on it.",
    )
}
PARTITION: Arguments = {
    "partition": (Int % Range(0, None), "Which task this is, counted from 0."),
    **NUM_PARTITIONS,
}
