"""Other clustering programs' files, for ``qiime tools import`` and ``export``."""

from qiime2.plugin import Plugin

from q2_otukernel.clustering.peer_formats import alignment, distances, otus, tables


def register(plugin: Plugin) -> None:
    for module in (alignment, distances, otus, tables):
        module.register(plugin)
