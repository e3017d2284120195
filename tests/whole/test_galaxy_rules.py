"""What q2galaxy needs of a signature to render it as a working form."""

import pytest
from qiime2.sdk import PluginManager
from qiime2.sdk.usage import DiagnosticUsage

ACTIONS = PluginManager().plugins["otukernel"].actions


def nodes(tree):
    """Walk the syntax tree of a type."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from nodes(branch)


@pytest.fixture(params=ACTIONS)
def action(request):
    return ACTIONS[request.param]


def test_parameters_are_of_kinds_that_a_form_can_hold(action):
    for name, spec in action.signature.parameters.items():
        assert not name.endswith(("path", "file", "dir")), name
        for node in nodes(spec.qiime_type.to_ast()):
            assert all(isinstance(choice, str) for choice in node.get("choices", [])), name
            members = node.get("members", [])
            assert not {member.get("name") for member in members} & {"List", "Set"}, name
            # Galaxy has no open bounds, so q2galaxy moves one in by 1e-6.
            if node.get("name") == "Float" and node["predicate"] and spec.has_default():
                low, high = node["predicate"]["range"]
                closed_low, closed_high = node["predicate"]["inclusive"]
                if isinstance(spec.default, float):
                    assert closed_low or low is None or spec.default >= low + 1e-6, name
                    assert closed_high or high is None or spec.default <= high - 1e-6, name


def test_outputs_have_no_properties(action):
    for name, spec in action.signature.outputs.items():
        parts = nodes(spec.qiime_type.to_ast())
        assert not any(node.get("predicate") for node in parts), name


def test_every_argument_has_help_and_every_action_a_citation(action):
    signature = action.signature
    for name, spec in {**signature.inputs, **signature.parameters}.items():
        assert spec.has_description(), name
    assert all(citation.fields["doi"] for citation in action.citations)
    assert action.citations


def test_each_example_is_one_call_of_its_own_action(action):
    for example in action.examples.values():
        use = DiagnosticUsage()
        example(use)
        sources = [record.source for record in use.render()]
        assert sources.count("action") == 1
        assert set(sources) <= {
            "init_artifact",
            "init_metadata",
            "action",
            "assert_output_type",
        }


def test_threads_default_to_one_and_seeds_to_a_number(action):
    parameters = action.signature.parameters
    assert "threads" not in parameters or parameters["threads"].default == 1
    assert "seed" not in parameters or isinstance(parameters["seed"].default, int)
