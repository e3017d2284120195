"""Registration of the taxonomy actions."""

from qiime2.plugin import Plugin


def register(plugin: Plugin) -> None:
    pass
