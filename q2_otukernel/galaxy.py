"""Write the plugin's Galaxy tools: ``python -m q2_otukernel.galaxy FOLDER``.

q2galaxy writes each tool. As it leaves them, they ask for a conda package that does not
exist, include the hidden actions, have no help on their lists of choices, and export a
result's manifest in place of its table.
"""

import argparse
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

OPENING_A_REPORT = """
**To open a report**, click its name in the history and then "view at qiime2view", if your
server offers that. Or download it, and drop the file on https://view.qiime2.org.
Whatever was dropped, turned or cut is listed at the top of the report, and under
"Tool Standard Error" in the job's details.
"""
# Fields that q2galaxy adds to ask for metadata.
_HELP = {
    "type": "Whether the metadata is a tab-separated file or a QIIME 2 artifact.",
    "source": "The metadata, with the samples' ids in its first column.",
}


def write_tools(folder: Path) -> None:
    """Write the tools, and a tool_conf.xml that lists them."""
    folder.mkdir(parents=True, exist_ok=True)
    # Galaxy gives each job a new home, so jobs need a cache that lasts.
    cache = os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "compile-cache"))
    variables = (
        f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH" '
        f"NUMBA_CACHE_DIR={shlex.quote(cache)}"
    )
    toolbox = ElementTree.Element("toolbox", tool_path=str(folder))
    section = ElementTree.SubElement(
        toolbox, "section", id="otukernel", name="q2-otukernel"
    )
    for path, action in _templated(folder).items():
        tool = ElementTree.parse(path)
        _run_with(tool.getroot(), variables)
        if action:
            _complete_help(tool.getroot(), action)
        else:
            _export_tables_first(tool.getroot())
        tool.write(path, encoding="utf-8", xml_declaration=True)
        ElementTree.SubElement(section, "tool", file=str(path.relative_to(folder)))
    ElementTree.indent(toolbox)
    ElementTree.ElementTree(toolbox).write(folder / "tool_conf.xml", encoding="utf-8")


def _templated(folder: Path) -> dict[Path, Any]:
    """Have q2galaxy write each tool; give its action, or None for import and export."""
    from q2galaxy import api
    from qiime2.sdk import PluginManager

    plugin = PluginManager().plugins["otukernel"]
    with tempfile.TemporaryDirectory() as prefix:
        # q2galaxy insists on conda's records, for requirements that are dropped anyway.
        Path(prefix, "conda-meta").mkdir()
        os.environ["CONDA_PREFIX"] = prefix
        written = {None: list(api.template_builtins_iter(str(folder)))}
        for name, action in sorted(plugin.actions.items()):
            if not name.startswith("_"):
                written[action] = list(
                    api.template_action_iter(plugin, action, str(folder))
                )
    return {
        Path(each["path"]): action
        for action, files in written.items()
        for each in files
        if each["path"].endswith(".xml")
    }


def _run_with(tool: Any, variables: str) -> None:
    """Run a tool in this environment, so that Galaxy has nothing to resolve."""
    tool.remove(tool.find("requirements"))
    command = tool.find("command")
    # Galaxy reads a command as a Cheetah template.
    command.text = f"#raw\nexport {variables}\n#end raw\n&& {command.text}"
    # This would load QIIME 2 once more in each job, for what the tool's version says.
    for command in tool.findall("version_command"):
        tool.remove(command)


def _complete_help(tool: Any, action: Any) -> None:
    arguments = action.signature.parameters
    for repeat in tool.iterfind("inputs//repeat"):
        for element in repeat.iterfind("param"):
            element.set("help", arguments[repeat.get("name")].description)
    for field in tool.iterfind("inputs//param"):
        if field.get("type") != "hidden" and not field.get("help"):
            name = field.get("name")
            field.set("help", _HELP.get(name) or arguments[name].description)
    if tool.find("outputs/data[@format='qzv']") is not None:
        tool.find("help").text += OPENING_A_REPORT


def _export_tables_first(tool: Any) -> None:
    """Make a bundle's table, if it has one, the main dataset of an export."""
    for output in tool.iterfind("outputs/data"):
        files = {
            re.sub(r"\(\?P<\w+>|[)\\]", "", found.get("pattern")): found
            for found in output.iterfind("discover_datasets")
        }
        if files.keys() == {"manifest.json", "table.tsv", "arrays.npz"}:
            files["table.tsv"].set("assign_primary_output", "true")
            output.remove(files["manifest.json"])
            output.insert(list(output).index(files["arrays.npz"]), files["manifest.json"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write q2-otukernel's Galaxy tools.")
    parser.add_argument("folder", type=Path, help="where the tools go")
    folder = parser.parse_args().folder.resolve()
    write_tools(folder)
    print(f"Add {folder / 'tool_conf.xml'} to tool_config_file in galaxy.yml.")
