"""Build the plugin. QIIME 2 imports this on every command, so it must stay light."""

from qiime2.plugin import Plugin

from q2_otukernel import __version__
from q2_otukernel.analysis import registration as analysis
from q2_otukernel.clustering import registration as clustering
from q2_otukernel.common import registration as common
from q2_otukernel.comparison import registration as comparison
from q2_otukernel.kernels import registration as kernels
from q2_otukernel.simulation import registration as simulation
from q2_otukernel.taxonomy import registration as taxonomy
from q2_otukernel.traits import registration as traits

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

for topic in (
    common,
    clustering,
    taxonomy,
    kernels,
    comparison,
    simulation,
    traits,
    analysis,
):
    topic.register(plugin)
