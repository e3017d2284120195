"""Build the plugin. QIIME 2 imports this on every command, so it must stay light."""

from qiime2.plugin import Plugin

from q2_otukernel import __version__
from q2_otukernel.registration import (
    analysis,
    clustering,
    kernels,
    mmd,
    shared_types,
    taxonomy,
    traits,
)

plugin = Plugin(
    name="otukernel",
    version=__version__,
    website="https://library.qiime2.org",
    package="q2_otukernel",
    short_description="OTUs, taxonomy, string kernels, MMD tests and trait models.",
    description=(
        "From marker-gene sequences and a feature table to OTUs (OptiClust), taxonomy "
        "(k-mer classifiers), distances between samples (string kernels), tests "
        "between groups (MMD) and predictions of host traits (Gaussian processes)."
    ),
    user_support_text="See README.md and docs/ in the q2-otukernel source.",
)

for topic in (shared_types, clustering, taxonomy, kernels, mmd, traits, analysis):
    topic.register(plugin)
