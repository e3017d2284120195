import biom
import pandas as pd
import pytest
from qiime2 import Artifact

from q2_otukernel.common.inputs import require_reads, sequences_of
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from tests.support import as_sequences, table_artifact

FRAME = pd.DataFrame(
    [[0, 2, 5], [1, 0, 3]], index=["s2", "0111"], columns=["NA", "1e5", "b"], dtype=float
)


def test_a_table_is_read_sorted_and_written_back_whole():
    counts = table_artifact(FRAME).view(Counts)
    assert counts.sample_ids.tolist() == ["0111", "s2"]
    assert counts.feature_ids.tolist() == ["1e5", "NA", "b"]
    assert counts.matrix.toarray().tolist() == [[0, 1, 3], [2, 0, 5]]
    written = Artifact.import_data("FeatureTable[Frequency]", counts)
    written.validate()
    table = written.view(biom.Table)
    assert table.get_value_by_ids("b", "0111") == 3
    assert table.sum("sample").tolist() == [4, 7]


def test_negative_counts_are_refused():
    with pytest.raises(InputError, match="negative or missing values for 'b'"):
        table_artifact(FRAME.replace(5, -5)).view(Counts)


def test_spare_sequences_are_ignored_and_missing_ones_named():
    counts = table_artifact(FRAME).view(Counts)
    spare = as_sequences({"b": "A", "spare": "C", "NA": "G", "1e5": "T"})
    assert sequences_of(counts, spare).texts() == [b"T", b"G", b"A"]
    with pytest.raises(InputError, match="Missing for 2 of 3: '1e5', 'NA'"):
        sequences_of(counts, as_sequences({"b": "A"}))


def test_empty_tables_and_samples_are_named():
    with pytest.raises(InputError, match="0 samples and 0 features"):
        sequences_of(table_artifact(pd.DataFrame()).view(Counts), as_sequences(["A"]))
    with pytest.raises(InputError, match=r"no reads.*'s2'"):
        require_reads(table_artifact(FRAME[["NA"]]).view(Counts))


def test_ids_that_begin_alike_are_sorted_with_their_counts():
    ids = ["feature_é", "feature_10", "zé", "feature_1", "feature", "é"]
    counts = table_artifact(pd.DataFrame([range(6)], ["s"], ids, float)).view(Counts)
    assert counts.feature_ids.tolist() == sorted(ids)
    assert counts.matrix.toarray().tolist() == [list(map(ids.index, sorted(ids)))]
