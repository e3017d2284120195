import re
import runpy

import pandas as pd
import pytest

from q2_otukernel.common import example_data

provenance = pytest.importorskip(
    "qiime2.core.archive.provenance_lib", reason="only the current framework replays"
)


def test_the_replay_of_a_result_makes_it_again(otukernel, example, tmp_path, monkeypatch):
    from qiime2.core.archive.provenance_lib.usage_drivers import ReplayPythonUsage

    monkeypatch.chdir(tmp_path)
    otus = otukernel.cluster_features_de_novo(example.sequences, example.table)
    (distances,) = otukernel.beta_string_kernel(*otus[:2])
    (result,) = otukernel.mmd_test(distances, example.metadata, "group", "subject", ["age"])
    provenance.replay_provenance(
        ReplayPythonUsage, result.save("first.qza"), "replay.py", use_recorded_metadata=True
    )
    # A replay leaves a blank for each file that was imported.
    example.sequences.export_data("sequences")
    files = {"Sequence": "sequences", "Frequency": example_data.FOLDER / "table.biom"}
    script = re.sub(
        r"(\[(\w+)\]',\s*)<your data here>",
        lambda blank: f"{blank[1]}{str(files[blank[2]])!r}",
        (tmp_path / "replay.py").read_text(),
    )
    (tmp_path / "replay.py").write_text(script)
    again = runpy.run_path("replay.py")["result_0"]
    assert again.uuid != result.uuid
    pd.testing.assert_frame_equal(again.view(pd.DataFrame), result.view(pd.DataFrame))
