import tempfile
from types import SimpleNamespace

import numpy as np
import pytest
from qiime2.sdk import PluginManager

from q2_otukernel.common import example_data

# These start real servers: make test-galaxy, make test-slurm.
collect_ignore = ["servers"]


@pytest.fixture(scope="session", autouse=True)
def own_framework_cache(tmp_path_factory):
    """QIIME 2 caches in the temporary folder, where a killed job may have left a lock."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.setattr(tempfile, "tempdir", None)
        yield


@pytest.fixture(scope="session", autouse=True)
def plugin(own_framework_cache):
    return PluginManager().plugins["otukernel"]


@pytest.fixture(scope="session")
def otukernel(plugin):
    """The actions, as the Artifact API runs them."""
    return SimpleNamespace(**plugin.actions)


@pytest.fixture(scope="session")
def example(plugin):
    """The packaged example study."""
    names = "table sequences phylogeny reference_reads reference_taxonomy metadata"
    return SimpleNamespace(**{n: getattr(example_data, n)() for n in names.split()})


@pytest.fixture
def rng():
    return np.random.default_rng(0)
