import pytest

from tests.traits.studies import Toy


@pytest.fixture(scope="package")
def toy(plugin):
    return Toy()


@pytest.fixture(scope="package")
def model(otukernel, toy):
    return otukernel.fit_trait_model(*toy.inputs(), "y").model
