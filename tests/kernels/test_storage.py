import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact
from qiime2.plugin import ValidationError

from q2_otukernel.common.bundle import Bundle
from q2_otukernel.core.decimals import tabbed
from q2_otukernel.core.errors import InputError
from q2_otukernel.kernels.types import StringKernelMatrixDirectoryFormat
from tests.support import damaged_copies

INFO = {"ids": ["a", "b", "c"], "kernel": "spectrum(k=2)"}
ARRAYS = {"diagonal": np.ones(3), "pairs": np.array([0.5, 0, 0.25])}


def test_text_holds_fifteen_digits(rng):
    powers = 10.0 ** np.arange(-98, 99)
    near = [np.nextafter(powers, 0), powers, np.nextafter(powers, np.inf), powers * 0.99999]
    values = np.concatenate([[0, 1, 0.1, 123456], 10 ** rng.uniform(-98, 98, 5000), *near])
    cells = tabbed(values[None]).tobytes().decode().split("\t")[1:]
    assert cells[:4] == [f"{value:.14e}" for value in values[:4]]
    np.testing.assert_allclose(np.array(cells, float), values, rtol=6e-15)


def test_a_frame_is_stored_whole():
    frame = pd.DataFrame([[2, 0.1], [0.1, 3]], ["NA", "01"], ["NA", "01"])
    assert (
        Artifact.import_data("StringKernelMatrix", frame).view(pd.DataFrame).equals(frame)
    )
    for unfit in (frame[["01", "NA"]], frame.assign(NA=[2, 0.2]), frame * np.nan):
        with pytest.raises(InputError, match="symmetric"):
            Artifact.import_data("StringKernelMatrix", unfit)


@pytest.mark.parametrize(
    ("info", "arrays"),
    [
        ({"ids": ["a", "b"]}, {}),
        ({"ids": ["a", "b", "a"]}, {}),
        ({"ids": "abc"}, {}),
        ({"ids": [1, 2, 3]}, {}),
        ({"ids": []}, {"diagonal": np.ones(0), "pairs": np.ones(0)}),
        ({"kernel": None}, {}),
        ({}, {"diagonal": np.array([1, 0, 1.0])}),
        ({}, {"pairs": np.ones((3, 1))}),
        ({}, {"pairs": np.ones(3, np.int8)}),
        *(({}, {"pairs": np.array([0, bad, 0.0])}) for bad in (-1, np.nan, np.inf)),
    ],
)
def test_unsound_content_is_refused(info, arrays):
    StringKernelMatrixDirectoryFormat.write(Bundle(INFO, ARRAYS)).validate()
    edited = StringKernelMatrixDirectoryFormat.write(Bundle(INFO | info, ARRAYS | arrays))
    with pytest.raises(ValidationError, match="damaged"):
        edited.validate()


def test_a_damaged_file_is_refused_or_read_unchanged(rng):
    stored = StringKernelMatrixDirectoryFormat.write(Bundle(INFO, ARRAYS))
    refused = 0
    for path in sorted(stored.path.iterdir()):
        whole = path.read_bytes()
        for damaged in damaged_copies(rng, whole, 60):
            path.write_bytes(damaged)
            try:
                bundle = stored.read()
            except ValidationError:
                refused += 1
            else:
                assert bundle.info == INFO
                np.testing.assert_equal(bundle.arrays, ARRAYS)
        path.write_bytes(whole)
    assert refused > 100
