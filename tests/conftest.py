from types import SimpleNamespace

import numpy as np
import pytest
from qiime2.sdk import PluginManager

from q2_otukernel.registration import example_data


@pytest.fixture(scope="session", autouse=True)
def plugin():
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
