"""Write docs/actions.md from the plugin's registration."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qiime2.sdk import PluginManager

PAGE = Path(__file__).parents[1] / "docs" / "actions.md"
TASKS = {
    "Everything at once": "core-analysis",
    "Merge runs": "harmonize-features",
    "Make OTUs": "cluster-features-de-novo cluster-features-fit summarize-clustering "
    "evaluate-clustering find-neighbors cluster-neighbors select-otus select-otu-table",
    "Name sequences": "fit-classifier classify summarize-classification "
    "consensus-taxonomy cross-validate-classifiers",
    "Do communities differ?": "compare-communities mmd-test mmd-scan summarize-mmd",
    "Which taxa differ?": "compare-features summarize-features",
    "Distances and ordination": "beta-clade-kernel beta-string-kernel "
    "principal-coordinates string-kernel plot-string-kernel",
    "Predict a host trait": "cross-validate-traits fit-trait-model summarize-trait-model "
    "trait-effects predict-traits evaluate-predictions",
    "Plan a study": "mmd-power simulate-groups simulate-trait",
    "Spread over a cluster": "find-neighbors-partitioned classify-partitioned",
}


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
    public = {name.replace("_", "-"): actions[name] for name in actions if name[0] != "_"}
    tasks = {task: names.split() for task, names in TASKS.items()}
    commands = {name: public[name] for names in tasks.values() for name in names}
    if unlisted := public.keys() - commands.keys():
        raise ValueError(f"Add {sorted(unlisted)} to TASKS in {Path(__file__).name}.")
    lines = [
        "# Action reference",
        "",
        "`make docs` writes this page from the plugin's registration. In the Artifact API,",
        "an action or argument has the same name, with underscores and no prefix. Actions",
        "whose names start with `_` (on QIIME 2 2022.11, `-`) are steps of pipelines. They",
        "are not listed, and may change in any release.",
        "",
        "| Task | Action | Purpose |",
        "|---|---|---|",
    ]
    for task, names in tasks.items():
        for name in names:
            heading = f"**{task}**" if name == names[0] else ""
            lines.append(f"| {heading} | [{name}](#{name}) | {cell(public[name].name)} |")
    for name, action in commands.items():
        lines += ["", f"## {name}", "", action.description, ""]
        lines += ["| Argument | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += argument_rows(action.signature)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
