"""Classify reads with any method: their strand, their taxon, and whether they belong."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.alignment import GROUP, best_alignments
from q2_otukernel.core.taxonomy.bayes import NaiveBayes
from q2_otukernel.core.taxonomy.model import COUNT_METHODS, Calls, Model, Options
from q2_otukernel.core.taxonomy.nearest import NearestProfile, NearestProjection
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.words import Words, sequences_holding
from q2_otukernel.core.threads import map_blocks

# With fewer distinct 8-mers a read is a simple repeat, whatever it aligns to.
_LEAST_WORDS = 16

_K = 8
_SAMPLED_SEQUENCES = 2000
# A strand is clear when its words are this much commoner in the reference than the
# other strand's, in sixteenths of a bit: for each word, and in all.
_CLEAR_LEAN, _CLEAR_TOTAL = 16, 16 * 64
_TIE = 1e-12

Caller = Callable[[Sequences], Calls]


def classify_reads(model: Model, reads: Sequences, options: Options) -> Calls:
    """Call each read on its better strand; no read's call depends on another's."""
    call = _caller(model, options, bootstrap=True)
    lean = _strand_lean(model.reference)
    return _in_blocks(model, reads, lambda some: _on_better_strand(some, call, lean))


def name_every_read(model: Model, reads: Sequences, options: Options) -> Calls:
    """Call reads known to be on the reference's strand, where no confidence is needed."""
    return _in_blocks(model, reads, _caller(model, options, bootstrap=False))


def _caller(model: Model, options: Options, bootstrap: bool) -> Caller:
    _ = model.reference.codes  # unpacked once, before the threads that share it start
    if model.method == "hybrid":
        from q2_otukernel.core.taxonomy.hybrid import Hybrid

        return Hybrid(model, options)
    return _PaperMethod(model, options, bootstrap)


def _in_blocks(model: Model, reads: Sequences, call: Caller) -> Calls:
    """Call the reads in runs that take well under a second, and little memory."""
    reference = model.reference
    columns = len(reference.taxa if model.method in COUNT_METHODS else reference)
    if model.method == "hybrid":
        columns //= 16
    letters = min(4e8 / (columns + 1), 1e5)
    # In alphabetical order, the reads of a run need much the same rows of any table.
    order = np.array(sorted(range(len(reads)), key=reads.texts().__getitem__))
    numbers = np.cumsum(np.maximum(reads.lengths[order], 200)) // letters
    blocks = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
    parts = map_blocks(lambda rows: call(reads.take(rows)), blocks, "Classifying")
    return Calls.joined(parts, np.argsort(order))


class _PaperMethod:
    """One of the paper's five methods. NN and PLSNN take their confidence from rdp."""

    def __init__(self, model: Model, options: Options, bootstrap: bool) -> None:
        self.reference = reference = model.reference
        self.seed, self.bootstrap, self.weights = options.seed, bootstrap, options.weights
        priors = options.weights
        if priors is None:
            priors = reference.sizes ** float(model.priors == "proportional")
        log_priors = np.log2(priors)
        self.nearest: NearestProfile | NearestProjection | None = None
        if model.method in COUNT_METHODS:
            self.bayes = NaiveBayes(reference, model.method, model.word_length, log_priors)
            return
        if bootstrap:
            self.bayes = NaiveBayes(reference, "rdp", _K, log_priors)
        if model.method == "nn":
            self.nearest = NearestProfile(reference, model.word_length)
        else:
            self.nearest = NearestProjection(reference, model.word_length, model.learned)

    def __call__(self, reads: Sequences) -> Calls:
        reference = self.reference
        if self.bootstrap:
            scores, winners = self.bayes.bootstrap(reads, self.seed)
        if self.nearest or not self.bootstrap:
            scores = (self.nearest or self.bayes).scores(reads)
        tied = _highest(scores)
        if self.nearest and self.weights is not None:
            tied = _highest(tied * self.weights[reference.taxon_of])
        # Taxa are sorted, so the first and last of a tie bound its common ancestor.
        first, last = tied.argmax(axis=1), tied.shape[1] - 1 - tied[:, ::-1].argmax(axis=1)
        if self.nearest:
            match, identity = best_alignments(reads, reference, first[:, None])
            first, last = reference.taxon_of[first], reference.taxon_of[last]
        else:
            spread = reference.sizes[first, None] * np.arange(GROUP) // GROUP
            match, _ = best_alignments(
                reads, reference, reference.starts[first, None] + spread
            )
            identity = np.full(len(reads), np.nan)
        if self.bootstrap:
            confidence = support(reference, winners, first)
        else:
            confidence = np.ones((len(reads), reference.clades.shape[1]))
        depth = reference.shared_depths(first, last)
        return Calls(first, depth, confidence, match, identity, np.zeros(len(reads), bool))


def support(reference: Reference, winners: np.ndarray, taxa: np.ndarray) -> np.ndarray:
    """Give, rank by rank, the share of each read's samples won within its lineage."""
    return np.stack(
        [
            (clade[winners] == clade[taxa, None]).mean(axis=1)
            for clade in reference.clades.T
        ],
        axis=1,
    )


def _highest(scores: np.ndarray) -> np.ndarray:
    top = scores.max(axis=1, keepdims=True)
    return scores >= top - _TIE * np.abs(top)


def _strand_lean(reference: Reference) -> np.ndarray:
    """For each word, log2 of how much commoner it is than its reverse complement."""
    step = max(len(reference) // _SAMPLED_SEQUENCES, 1)
    logs = np.rint(16 * np.log2(sequences_holding(reference, _K, step) + 0.5))
    # Counting down complements each base, and reversing the axes reverses their order.
    return logs - logs[::-1].reshape([4] * _K).T.ravel()


def _on_better_strand(reads: Sequences, call: Caller, lean: np.ndarray) -> Calls:
    """Try the likelier strand, and the other one too where that leaves doubt."""
    words = Words.of(reads, _K, distinct=True)
    leans = words.sums(lean, (0, len(reads)))
    turned = leans < 0
    # Even where nothing tells the strands apart, a read and its complement agree.
    level = reads.take(np.flatnonzero(leans == 0))
    other = level.reverse_complemented()
    turned[leans == 0] = [a > b for a, b in zip(level.texts(), other.texts(), strict=True)]
    reads = reads.reverse_complemented(turned)
    calls = replace(call(reads), turned=turned)

    weak = np.abs(leans) < np.maximum(_CLEAR_LEAN * words.counts, _CLEAR_TOTAL)
    rows = np.flatnonzero(weak | ~calls.related)
    if len(rows):
        second = call(reads.take(rows).reverse_complemented())
        second = replace(second, turned=~turned[rows])
        better = second.related & (second.match > calls.match[rows])
        for name, values in calls.arrays().items():
            values[rows[better]] = getattr(second, name)[better]
    calls.match[words.counts < _LEAST_WORDS] = 0
    calls.confidence[~calls.related] = 0
    calls.depth[words.counts == 0] = 0
    return calls
