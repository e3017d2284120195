import pytest
from qiime2.sdk import PluginManager
from qiime2.sdk.usage import ExecutionUsage

ACTIONS = PluginManager().plugins["otukernel"].actions


@pytest.mark.parametrize("name", ACTIONS)
def test_usage_examples_run(name):
    examples = ACTIONS[name].examples
    assert examples
    for example in examples.values():
        example(ExecutionUsage())
