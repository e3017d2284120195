"""SampleData[SimulatedLabels]: the groups or the trait of simulated samples."""

from q2_types.sample_data import SampleData
from qiime2.plugin import Plugin, SemanticType

from q2_otukernel.common.bundle import Bundle, BundleFormat, register_bundle, table_views

SimulatedLabels = SemanticType("SimulatedLabels", variant_of=SampleData.field["type"])


class SimulatedLabelsDirectoryFormat(BundleFormat):
    def check(self, bundle: Bundle) -> None:
        table = bundle.table
        if table is None or table.empty or not {"group", "trait"} & set(table.columns):
            raise ValueError("it has neither groups nor a trait")
        if table.index.name is None or not table.index.is_unique:
            raise ValueError("its samples lack ids of their own")


def register(plugin: Plugin) -> None:
    register_bundle(
        plugin,
        SampleData[SimulatedLabels],
        SimulatedLabelsDirectoryFormat,
        "The true groups or trait of simulated samples.",
        table_views(SimulatedLabelsDirectoryFormat, metadata=True),
    )
