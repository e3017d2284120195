"""A scan over word lengths, with its report."""

from q2_otukernel.common.arguments import PERMUTATIONS
from q2_otukernel.core.kernels.transforms import DEFAULT_TRANSFORM


def mmd_scan(
    ctx,
    table,
    sequences,
    metadata,
    column,
    subject_column=None,
    covariates=None,
    kernel="spectrum",
    k_values=None,
    mismatches=None,
    gaps=None,
    normalize=True,
    transform=DEFAULT_TRANSFORM,
    sampling_depth=None,
    sample_kernel="linear",
    permutations=PERMUTATIONS,
    seed=0,
    threads=1,
    nested_in=None,
    interaction=None,
    independent_samples=False,
):
    arguments = {name: value for name, value in locals().items() if name != "ctx"}
    (result,) = ctx.get_action("otukernel", "_mmd_scan_result")(**arguments)
    (visualization,) = ctx.get_action("otukernel", "summarize_mmd")(result)
    return result, visualization
