"""Partitioned pipelines on parsl's multi-process executor."""

import os
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
import qiime2

from tests.support import ROOT, notes_of

parallel_config = pytest.importorskip(
    "qiime2.sdk.parallel_config", reason="only the current framework runs on parsl"
)
parsl = pytest.importorskip("parsl")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Start two worker processes, and give the cache that they share."""
    folder = tmp_path_factory.mktemp("parsl")
    cache = qiime2.Cache(folder / "cache")
    executor = parsl.HighThroughputExecutor(
        label="default",
        address="127.0.0.1",
        max_workers_per_node=2,
        provider=parsl.providers.LocalProvider(),
    )
    config = parsl.Config([executor], strategy="none", run_dir=str(folder / "runs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(ROOT))
        with (
            cache,
            parallel_config.ParallelConfig(config),
        ):
            yield cache


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours.view(pd.DataFrame), theirs.view(pd.DataFrame))


def test_split_classification_equals_the_unsplit(otukernel, example, cache):
    (model,) = otukernel.fit_classifier(example.reference_reads, example.reference_taxonomy)
    job = otukernel.classify_partitioned.parallel(
        example.sequences, model, num_partitions=3
    )
    assert_same(job._result()[0], otukernel.classify(example.sequences, model)[0])


def test_split_validation_of_classifiers_equals_the_unsplit(otukernel, example, cache):
    action = otukernel.cross_validate_classifiers
    reference = example.reference_reads, example.reference_taxonomy
    choices = {"methods": ["rdp", "nn"], "word_lengths": [6], "folds": 3}
    job = action.parallel(*reference, **choices, num_partitions=3)
    assert_same(job._result().scores, action(*reference, **choices).scores)


def test_split_validation_of_traits_equals_the_unsplit(otukernel, example, cache):
    action = otukernel.cross_validate_traits
    samples = example.metadata.to_dataframe()
    samples.loc[samples.index[0], "trait"] = None
    inputs = example.table, example.sequences, qiime2.Metadata(samples), "trait"
    # The workers' own warnings never reach this process.
    with pytest.warns(UserWarning, match="1 of 60 samples"):
        split = action.parallel(*inputs, folds=3, num_partitions=2)._result()
    with pytest.warns(UserWarning, match="1 of 60 samples"):
        whole = action(*inputs, folds=3)
    assert notes_of(split.predictions) == notes_of(whole.predictions) != []
    assert_same(split.predictions, whole.predictions)
    assert_same(split.scores, whole.scores)


def test_core_analysis_runs_in_parallel(otukernel, example, cache):
    inputs = example.table, example.sequences, example.metadata, "trait"
    split = otukernel.core_analysis.parallel(*inputs, folds=2)._result()
    assert_same(split.result, otukernel.core_analysis(*inputs, folds=2).result)


def test_a_resumed_search_repeats_only_the_failed_partition(
    otukernel, example, cache, tmp_path, monkeypatch
):
    real, fault = otukernel._find_neighbors_part._callable, tmp_path / "fault"

    def _find_neighbors_part(**arguments):
        """Travel to the workers in place of the action, and leave a trace of each run."""
        import os

        if arguments["partition"] == 1 and fault.exists():
            raise OSError("the node went down")
        with open(fault.with_name("log"), "a") as log:
            print(arguments["partition"], os.getpid(), file=log)
        return real(**arguments)

    def run():
        with cache.create_pool("resume", reuse=True):
            pipeline = otukernel.find_neighbors_partitioned
            return pipeline.parallel(example.sequences, num_partitions=3)._result()

    monkeypatch.setattr(otukernel._find_neighbors_part, "_callable", _find_neighbors_part)
    fault.touch()
    with pytest.raises(Exception, match=r"[Dd]ependenc|node went down"):
        run()
    parsl.dfk().wait_for_current_tasks()
    fault.unlink()
    assert_same(run().neighbors, otukernel.find_neighbors(example.sequences).neighbors)
    runs = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert sorted(partition for partition, _ in runs) == ["0", "1", "2"]
    assert str(os.getpid()) not in {process for _, process in runs}


def test_the_documented_slurm_configuration_loads(tmp_path):
    page = (ROOT / "docs" / "clusters.md").read_text()
    (tmp_path / "slurm.toml").write_text(re.search("```toml\n(.*?)```", page, re.S)[1])
    config, _ = parallel_config.load_config_from_file(tmp_path / "slurm.toml")
    assert isinstance(config.executors[0].provider, parsl.providers.SlurmProvider)
