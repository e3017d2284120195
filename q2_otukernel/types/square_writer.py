"""Square matrices, written as the labelled text that scikit-bio reads."""

from pathlib import Path

import numpy as np

from q2_otukernel.core.errors import InputError, some
from q2_otukernel.core.threads import spans, stream_blocks

_VALUES_AT_ONCE = 2**17


def write_square(path: Path, ids: np.ndarray, matrix: np.ndarray) -> None:
    """Write a matrix that is not negative, to 15 significant digits."""
    from q2_otukernel.core.kernels.scientific import tabbed

    if ids[0].startswith("#"):
        raise InputError(
            "Rename the ids that start with '#', which a matrix's readers take for a "
            f"comment: {some(id_ for id_ in ids if id_.startswith('#'))}."
        )
    blocks = spans(len(ids), _VALUES_AT_ONCE // len(ids) + 1)
    texts = stream_blocks(lambda span: tabbed(matrix[slice(*span)]), blocks, "Writing")
    with open(path, "wb") as file:
        file.write("\t".join(["", *ids]).encode() + b"\n")
        for span, rows in zip(blocks, texts, strict=True):
            for id_, row in zip(ids[slice(*span)], rows, strict=True):
                file.writelines([id_.encode(), row.data, b"\n"])
