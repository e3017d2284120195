"""Formats and views that several topics use."""

from qiime2.plugin import Plugin

from q2_otukernel.types import counts, fasta
from q2_otukernel.types.bundle import OTUKernelFileFormat


def register(plugin: Plugin) -> None:
    plugin.register_formats(OTUKernelFileFormat)
    fasta.register(plugin)
    counts.register(plugin)
