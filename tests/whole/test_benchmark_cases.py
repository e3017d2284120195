from qiime2.sdk import PluginManager

from benchmarks.everywhere import cases, formats

TIMED = cases.MAIN + cases.METHODS


def test_every_listed_action_is_timed():
    listed = {
        name for name in PluginManager().plugins["otukernel"].actions if name[0] != "_"
    }
    selections = {action for _, action, _ in formats.SELECTIONS.values()}
    assert listed == {case.action for case in TIMED} | selections


def test_every_case_names_arguments_that_exist():
    makers = [maker for maker, _ in cases.MAKERS.values()]
    for case in TIMED + makers + cases.FIRST_RUNS + cases.LONG_READS + cases.TALL:
        signature = case.registered.signature
        assert set(case.parameters) <= set(signature.parameters), case
        assert set(case.files) <= set(signature.inputs), case
