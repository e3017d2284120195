"""The sentences on tests for a manuscript's methods, with every setting that they used."""

from collections.abc import Callable, Sequence

from q2_otukernel.common.citing import Citer, listed
from q2_otukernel.common.page import Section
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.core.kernels.clades import KERNEL as CLADE_KERNEL
from q2_otukernel.core.kernels.communities import TESTED_KERNELS, WHITENED
from q2_otukernel.core.mmd.differences import FEATURES, TAXA, Differences
from q2_otukernel.core.mmd.findings import KERNEL, PAIR, Findings, Setting


def methods_sections(
    setting: Setting, write: Callable[[Citer], list[str]]
) -> list[Section]:
    """Return the section; or none for an earlier release's result, which lacks settings."""
    if setting.seed is None:
        return []
    cite = Citer()
    return [cite.section([*sample_sentences(setting), *write(cite)])]


def sample_sentences(setting: Setting) -> list[str]:
    """Say which samples were tested, and what was taken to be independent."""
    levels = [name for name in (setting.subject_column, *setting.nested_in) if name]
    counted = [f"{name} ({len(set(setting.columns[name])):,} values)" for name in levels]
    design = "taken to be independent"
    if levels:
        design = f"grouped by {', nested in '.join(counted)}"
        if setting.independent_samples:
            design += f" and taken to be independent within each {levels[0]}"
    gone = [f"{len(ids):,} for {reason}" for reason, ids in setting.dropped.items()]
    return [
        f"Tests used {len(setting.sample_ids):,} samples, {design}.",
        f"Other samples were left out: {listed(gone)}." if gone else "",
    ]


def community_sentences(findings: Findings, cite: Citer) -> list[str]:
    setting, overall = findings.setting, findings.table.iloc[0]
    draws = f"{overall['permutations']:,} random permutations (seed {setting.seed})"
    if overall["exact"]:
        draws = f"all {overall['permutations'] + 1:,} permutations"
    kind = "a kernel test"
    if len(findings.distances):
        kind = f"a studentised kernel test ({cite('chen2010twosample')})"
    sentences = [
        f"For whole communities, {_question(setting)} was tested by {kind}, "
        f"with {draws} of {overall['permuted']}.",
        _kernels(findings, cite),
    ]
    if setting.covariates:
        sentences.append(
            f"The test adjusted for {listed(setting.covariates)} "
            f"({cite('dekker2007sensitivity')})."
        )
    if setting.numeric and not setting.interaction and len(findings.distances):
        sentences.append(f"It used the ranks of {setting.column}.")
    if len(findings.rows(PAIR)):
        sentences.append(
            "Pairs of groups were tested likewise, with control of the false discovery "
            f"rate ({cite('benjamini1995fdr')})."
        )
    strongest = " of the kernel with most evidence" if len(findings.explained) > 1 else ""
    sentences.append(
        f"R² ({cite('anderson2001permanova')}) and principal coordinates "
        f"({cite('gower1966coordinates')}) are those{strongest or ' of the same kernel'}."
    )
    if len(findings.distances):
        sentences.append(
            f"Spread was tested by distances to centroids ({cite('anderson2006permdisp')})."
        )
    return sentences


def feature_sentences(results: Sequence[Differences], cite: Citer) -> list[str]:
    first, setting = results[0], results[0].setting
    kinds = {FEATURES: "feature", TAXA: "named taxon"}
    tested = listed([f"each {kinds.get(each.kind, 'sequence clade')}" for each in results])
    adjusted = f", adjusted for {listed(setting.covariates)}," if setting.covariates else ""
    zero = (
        f"were centred on their mode ({cite('zhou2022linda')})"
        if first.centred
        else "are of shares of the reads, and were not centred"
    )
    return [
        f"For {tested}, {_question(setting)}{adjusted} was tested by permutations that "
        "respect the design, after reads were drawn at random to balance depth across the "
        f"comparison (seed {setting.seed}). The p-values allow for unequal scatter.",
        f"Log2 fold changes {zero}, and the false discovery rate was held at {LEVEL:.0%} "
        f"({cite('benjamini1995fdr')}).",
    ]


def _question(setting: Setting) -> str:
    if setting.interaction:
        return f"the interaction of {setting.column} with {setting.interaction}"
    return f"the association with {setting.column}"


def _kernels(findings: Findings, cite: Citer) -> str:
    setting, kernels = findings.setting, findings.rows(KERNEL)["comparison"].tolist()
    paper = cite("ishhorowicz2022string")
    if setting.scanned:
        return (
            f"One p-value joined the string kernels ({paper}) {setting.scanned}, at "
            f"{listed(kernels)}, under the {setting.sample_kernel} sample kernel."
        )
    if setting.depth is None:
        return (
            f"It used the {setting.sample_kernel} kernel ({paper}) of [name the distance]."
        )
    depth = "with all their reads"
    if setting.depth:
        depth = f"by their expected values when rarefied to {setting.depth:,.0f} reads"
    whitened = [name for name, flag in zip(TESTED_KERNELS, WHITENED, strict=True) if flag]
    return (
        f"Communities were compared {depth}, and one p-value joined {len(kernels)} "
        f"kernels: {listed(kernels)}. Those of {listed(whitened)} were whitened for the "
        "test, which damps the directions in which samples vary most; effect sizes and "
        "ordinations were not. Clades came from an average-linkage tree of the "
        f"sequences' {CLADE_KERNEL.k}-mer spectrum kernel ({paper})."
    )
