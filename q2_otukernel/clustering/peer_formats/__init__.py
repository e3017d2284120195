"""Other clustering programs' files, for ``qiime tools import`` and ``export``."""

from qiime2.plugin import Plugin

from q2_otukernel.clustering.peer_formats import alignment, distances, otus, tables
from q2_otukernel.clustering.peer_formats.common import PeerFormat


def register(plugin: Plugin) -> None:
    plugin.register_formats(*PeerFormat.__subclasses__())
    for module in (alignment, distances, otus, tables):
        for transformer in module.TRANSFORMERS:
            plugin.register_transformer(transformer)
