"""Registration of the trait models."""

from qiime2.plugin import Plugin

from q2_otukernel.registration.traits import models, validation
from q2_otukernel.types import trait_model, trait_tables


def register(plugin: Plugin) -> None:
    for module in (trait_model, trait_tables, models, validation):
        module.register(plugin)
