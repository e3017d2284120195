"""The methods of core-analysis, as a paragraph for a manuscript."""

from q2_otukernel.analysis.results import Results
from q2_otukernel.common.citing import Citer, listed
from q2_otukernel.common.page import Section
from q2_otukernel.comparison.methods_text import (
    community_sentences,
    feature_sentences,
    sample_sentences,
)
from q2_otukernel.core.clustering.settings import METHODS as CLUSTERING
from q2_otukernel.core.kernels.description import KERNELS
from q2_otukernel.core.sequences.footing import described
from q2_otukernel.core.taxonomy.methods import METHODS as CLASSIFYING
from q2_otukernel.core.taxonomy.model import NOVEL_SHARE, Model
from q2_otukernel.traits.methods_text import method_sentences


def methods_section(results: Results) -> Section:
    cite, findings, differences = Citer(), results.findings, results.differences
    return cite.section(
        [
            described(results.stats.attrs.get("footing", {}), with_ids=False),
            _classifying(results.classifier, cite) if results.classifier else "",
            _clustering(results, cite),
            *sample_sentences(findings.setup),
            *community_sentences(findings, cite),
            _distances(results.transform, results.sampling_depth),
            *(feature_sentences(differences, cite) if differences else []),
            *method_sentences(
                results.predictions, results.scores, results.explanation, cite
            ),
        ]
    )


def _classifying(classifier: Model, cite: Citer) -> str:
    name, method = classifier.method, CLASSIFYING[classifier.method]
    paper = cite("wang2007rdp" if name == "rdp" else "vinje2015kmer")
    settings = [f"words of {method.k(classifier.word_length)} bases"]
    if "priors" in method.options + method.confidence_options:
        settings.append(f"{classifier.priors} priors")
    if "novel_share" in method.options:
        settings.append(f"a prior share of {NOVEL_SHARE:g} for novel taxa")
    settings.append(f"a confidence of {method.confidence:g}")
    return (
        f"Each feature was classified by the {name} method "
        f"({'building on ' * (name == 'hybrid')}{paper}), with {listed(settings)}, against "
        f"{len(classifier.reference):,} reference sequences [name and cite the reference]."
    )


def _clustering(results: Results, cite: Citer) -> str:
    info = results.stats.attrs
    refined = "with" if info.get("refine") else "without"
    options = f" ({refined} refinement; seed {info['seed']})" if "seed" in info else ""
    return (
        f"The {len(results.otus.ids):,} features were clustered into "
        f"{len(set(results.otus.otus)):,} OTUs by {CLUSTERING[info['method']].title} "
        f"({cite('westcott2017opticlust')}) at a distance of {info['cutoff']:g}{options}; "
        "all tests and models used the features themselves."
    )


def _distances(transform: str | None, depth: int | None) -> str:
    lead = "The distance matrix and its own principal coordinates are those of"
    if transform is None:
        reads = f"{depth:,} reads" if depth else "the depth of the shallowest sample kept"
        thinned = (
            "with all reads" if depth == 0 else f"as expected when rarefied to {reads}"
        )
        return f"{lead} the presence of clades, {thinned}."
    rarefied = f" of counts rarefied to {depth:,} reads" if depth else ""
    return (
        f"{lead} the normalised spectrum kernel (k = {KERNELS['spectrum'].default_k}), "
        f"with the {transform} transform{rarefied}."
    )
