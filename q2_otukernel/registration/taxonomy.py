"""Registration of the taxonomy actions."""

from qiime2.plugin import Plugin

from q2_otukernel.types import lineages


def register(plugin: Plugin) -> None:
    lineages.register(plugin)
