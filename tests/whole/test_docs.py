import re
import runpy
import shlex

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_action_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))
    assert script["PAGE"].read_text() == script["reference"](), "run make docs"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_commands_exist(plugin, page):
    text = page.read_text()
    assert text.startswith("# ")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)
    for command in re.findall(r"qiime otukernel ([a-z][^`\n]*)", text.replace("\\\n", "")):
        name, *words = shlex.split(command, comments=True)
        signature = plugin.actions[name.replace("-", "_")].signature
        known = {"i": signature.inputs, "p": signature.parameters, "o": signature.outputs}
        for word in words:
            if flag := re.fullmatch(r"--([ipo])-(?:no-)?(.*)", word):
                assert flag[2].replace("-", "_") in known[flag[1]], (name, word)
