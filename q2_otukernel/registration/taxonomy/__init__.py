"""Registration of the taxonomy actions."""

from qiime2.plugin import Plugin

from q2_otukernel.registration.taxonomy import classifiers, validation
from q2_otukernel.types import classifier, classifier_tables, lineages


def register(plugin: Plugin) -> None:
    for part in (lineages, classifier, classifier_tables, classifiers, validation):
        part.register(plugin)
