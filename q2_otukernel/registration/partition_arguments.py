"""The arguments of actions that split their work."""

from qiime2.plugin import Int, Range

from q2_otukernel.core.partitions import MOST_PARTITIONS
from q2_otukernel.registration.common import Arguments

NUM_PARTITIONS: Arguments = {
    "num_partitions": (
        Int % Range(1, MOST_PARTITIONS, inclusive_end=True),
        "Split the work into this many jobs, which a parallel configuration can run on "
        "several machines. Results do not depend on it.",
    )
}
PARTITION: Arguments = {
    "partition": (Int % Range(0, MOST_PARTITIONS), "Which job this is, counted from 0.")
}
