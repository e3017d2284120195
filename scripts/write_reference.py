"""Write docs/actions.md from the plugin's registration."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qiime2.sdk import PluginManager

PAGE = Path(__file__).parents[1] / "docs" / "actions.md"


def cell(value: object) -> str:
    return " ".join(str(value).split()).replace("|", r"\|")


def argument_rows(signature: Any) -> Iterator[str]:
    for prefix, arguments in (
        ("i", signature.inputs),
        ("p", signature.parameters),
        ("o", signature.outputs),
    ):
        for name, spec in arguments.items():
            kind = repr(spec.qiime_type)
            flag = f"--{prefix}-{name.replace('_', '-')}"
            if kind == "Metadata":
                flag = f"--m-{name}-file"
            if name == "threads":
                kind = "Threads"  # an Int on frameworks that lack that type
            default = "required"
            if spec.has_default():
                default = "optional" if spec.default is None else f"`{spec.default}`"
            yield f"| `{flag}` | `{cell(kind)}` | {default} | {cell(spec.description)} |"


def reference() -> str:
    actions = PluginManager().plugins["otukernel"].actions
    commands = {name.replace("_", "-"): actions[name] for name in sorted(actions)}
    lines = [
        "# Action reference",
        "",
        "`make docs` writes this page from the plugin's registration. In the Artifact API,",
        "an action or argument has the same name, with underscores and no prefix.",
        "",
        "| Action | Purpose |",
        "|---|---|",
        *(
            f"| [{name}](#{name}) | {cell(action.name)} |"
            for name, action in commands.items()
        ),
    ]
    for name, action in commands.items():
        lines += ["", f"## {name}", "", action.description, ""]
        lines += ["| Argument | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += argument_rows(action.signature)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
