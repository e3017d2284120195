"""The sentences on tests for a manuscript's methods, with every setting that they used."""

from collections.abc import Callable, Sequence

from q2_otukernel.common.citing import Citer, listed
from q2_otukernel.common.page import Section
from q2_otukernel.comparison.results import LEVEL
from q2_otukernel.core.kernels.clades import KERNEL as CLADE_KERNEL
from q2_otukernel.core.kernels.communities import TESTED_KERNELS, WHITENED
from q2_otukernel.core.mmd.differences import FEATURES, TAXA, Differences
from q2_otukernel.core.mmd.findings import KERNEL, PAIR, Findings, Setup
from q2_otukernel.core.mmd.widths import ALIKE_WIDTHS, ENOUGH_UNITS


def methods_sections(setup: Setup, write: Callable[[Citer], list[str]]) -> list[Section]:
    """Return the section; or none for an earlier release's result, which lacks settings."""
    if setup.seed is None:
        return []
    cite = Citer()
    return [cite.section([*sample_sentences(setup), *write(cite)])]


def sample_sentences(setup: Setup) -> list[str]:
    """Say which samples were tested, and what was taken to be independent."""
    levels = [name for name in (setup.subject_column, *setup.nested_in) if name]
    counted = [f"{name} ({len(set(setup.columns[name])):,} values)" for name in levels]
    design = "taken to be independent"
    if levels:
        design = f"grouped by {', nested in '.join(counted)}"
        if setup.independent_samples:
            design += f" and taken to be independent within each {levels[0]}"
    gone = [f"{len(ids):,} for {reason}" for reason, ids in setup.dropped.items()]
    return [
        f"Tests used {len(setup.sample_ids):,} samples, {design}.",
        f"Other samples were left out: {listed(gone)}." if gone else "",
    ]


def community_sentences(findings: Findings, cite: Citer) -> list[str]:
    setup, overall = findings.setup, findings.table.iloc[0]
    draws = f"{overall['permutations']:,} random permutations (seed {setup.seed})"
    if overall["exact"]:
        draws = f"all {overall['permutations'] + 1:,} permutations"
    kind = "a kernel test"
    if len(findings.distances):
        kind = f"a studentised kernel test ({cite('chen2010twosample')})"
    sentences = [
        f"For whole communities, {_question(setup)} was tested by {kind}, "
        f"with {draws} of {overall['permuted']}.",
        _kernels(findings, cite),
    ]
    if len(findings.distances):
        sentences.append(
            f"If the groups' scatter differed by over {ALIKE_WIDTHS - 1:.0%} and the "
            f"statistic rested on under {ENOUGH_UNITS} independent units, the test was "
            "repeated with each group divided by its scatter, and the larger p-value kept."
        )
    if setup.covariates:
        sentences.append(
            f"The test adjusted for {listed(setup.covariates)} "
            f"({cite('dekker2007sensitivity')})."
        )
    if setup.numeric and not setup.interaction and len(findings.distances):
        sentences.append(f"It used the ranks of {setup.column}.")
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
    first, setup = results[0], results[0].setup
    kinds = {FEATURES: "feature", TAXA: "named taxon"}
    tested = listed([f"each {kinds.get(each.kind, 'sequence clade')}" for each in results])
    adjusted = f", adjusted for {listed(setup.covariates)}," if setup.covariates else ""
    zero = (
        f"were centred on their mode ({cite('zhou2022linda')})"
        if first.centred
        else "are of shares of the reads, and were not centred"
    )
    return [
        f"For {tested}, {_question(setup)}{adjusted} was tested by permutations that "
        "respect the design, after reads were drawn at random to balance depth across the "
        f"comparison (seed {setup.seed}). The p-values allow for unequal scatter.",
        f"Log2 fold changes {zero}, and the false discovery rate was held at {LEVEL:.0%} "
        f"({cite('benjamini1995fdr')}).",
    ]


def _question(setup: Setup) -> str:
    if setup.interaction:
        return f"the interaction of {setup.column} with {setup.interaction}"
    return f"the association with {setup.column}"


def _kernels(findings: Findings, cite: Citer) -> str:
    setup, kernels = findings.setup, findings.rows(KERNEL)["comparison"].tolist()
    paper = cite("ishhorowicz2022string")
    if setup.scanned:
        return (
            f"One p-value joined the string kernels ({paper}) {setup.scanned}, at "
            f"{listed(kernels)}, under the {setup.sample_kernel} sample kernel."
        )
    if setup.depth is None:
        return f"It used the {setup.sample_kernel} kernel ({paper}) of [name the distance]."
    depth = "with all their reads"
    if setup.depth:
        depth = f"by their expected values when rarefied to {setup.depth:,.0f} reads"
    whitened = [name for name, flag in zip(TESTED_KERNELS, WHITENED, strict=True) if flag]
    return (
        f"Communities were compared {depth}, and one p-value joined {len(kernels)} "
        f"kernels: {listed(kernels)}. Those of {listed(whitened)} were whitened for the "
        "test, which damps the directions in which samples vary most; effect sizes and "
        "ordinations were not. Clades came from an average-linkage tree of the "
        f"sequences' {CLADE_KERNEL.k}-mer spectrum kernel ({paper})."
    )
