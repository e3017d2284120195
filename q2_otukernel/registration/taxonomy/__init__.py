"""Registration of the taxonomy actions."""

from qiime2.plugin import Plugin

from q2_otukernel.registration.taxonomy import classifiers
from q2_otukernel.types import classifier, lineages


def register(plugin: Plugin) -> None:
    for part in (lineages, classifier, classifiers):
        part.register(plugin)
