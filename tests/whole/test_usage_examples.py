import pytest
from qiime2 import Visualization
from qiime2.sdk import PluginManager
from qiime2.sdk.usage import ExecutionUsage

from tests.browser import assert_page_works
from tests.support import report_folder

ACTIONS = PluginManager().plugins["otukernel"].actions


@pytest.mark.parametrize("name", ACTIONS)
def test_examples_give_valid_artifacts_and_working_pages(name, tmp_path):
    examples = ACTIONS[name].examples
    assert examples
    for title, example in examples.items():
        use = ExecutionUsage()
        example(use)
        for output in ACTIONS[name].signature.outputs:
            result = use.render()[output].execute()
            result.validate()
            if isinstance(result, Visualization):
                assert_page_works(report_folder(result, tmp_path / title))


@pytest.mark.parametrize("name", ACTIONS)
def test_an_action_shows_its_own_source(name):
    assert f"def {name}(" in ACTIONS[name].source
