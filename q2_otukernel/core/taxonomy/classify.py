"""Classify reads with any method: their strand, their taxon, and whether they belong."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from q2_otukernel.core.sequences.encoding import Sequences
from q2_otukernel.core.taxonomy.methods import METHODS, imported
from q2_otukernel.core.taxonomy.model import Calls, Classifier, Model, Options
from q2_otukernel.core.taxonomy.reference import Reference
from q2_otukernel.core.taxonomy.words import Words
from q2_otukernel.core.threads import map_blocks, spans

_K = 8  # of the words that tell the strand
# With fewer distinct words a read is a simple repeat, whatever it aligns to.
_LEAST_WORDS = 16
_SAMPLED_SEQUENCES = 2000  # enough to show which words are common
_SAMPLED_TOGETHER = 16
# Log odds of a strand are whole sixteenths of a bit, so that their sums are exact.
_BIT = 16
# A strand is clear with these log odds: for each word, and in all.
_CLEAR_EACH, _CLEAR_TOTAL = _BIT, 64 * _BIT
# A block within these takes well under a second, and little memory.
_BLOCK_COST, _BLOCK_BASES, _BLOCK_READS = 4e8, 4e5, 500
_LEAST_BASES = 200  # that a read counts as, since its samples and counts are no fewer


def classify_reads(model: Model, reads: Sequences, options: Options) -> Calls:
    """Call each read on its better strand; no read's call depends on another's."""
    classifier, log_odds = _classifier(model, options), _strand_log_odds(model.reference)
    return _in_blocks(
        reads, lambda block: _on_better_strand(block, classifier, log_odds), classifier.cost
    )


def name_every_read(model: Model, reads: Sequences, options: Options) -> Calls:
    """Call reads known to be on the reference's strand, where no confidence is needed."""
    classifier = _classifier(model, replace(options, with_confidence=False))
    return _in_blocks(reads, classifier, classifier.cost)


def _classifier(model: Model, options: Options) -> Classifier:
    _ = model.reference.codes  # unpacked once, before the threads that share it start
    return imported(METHODS[model.method].classifier)(model, options)


def _in_blocks(reads: Sequences, call: Callable[[Sequences], Calls], cost: int) -> Calls:
    bases = min(_BLOCK_COST / (cost + 1), _BLOCK_BASES)
    # In alphabetical order, the reads of a block need much the same rows of any table.
    order = np.array(sorted(range(len(reads)), key=reads.texts().__getitem__))
    least = max(_LEAST_BASES, bases / _BLOCK_READS)
    numbers = np.cumsum(np.maximum(reads.lengths[order], least)) // bases
    blocks = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
    parts = map_blocks(lambda rows: call(reads.take(rows)), blocks, "Classifying")
    return Calls.joined(parts, np.argsort(order))


def _strand_log_odds(reference: Reference) -> np.ndarray:
    """For each word, the log of how much commoner it is than its reverse complement."""
    step = max(len(reference) // _SAMPLED_SEQUENCES, 1)
    runs = spans(len(reference), _SAMPLED_TOGETHER)[::step]
    held = map_blocks(
        lambda run: Words.of(reference, _K, distinct=True, span=run).words, runs
    )
    logs = np.rint(_BIT * np.log2(np.bincount(np.concatenate(held), minlength=4**_K) + 0.5))
    # Counting down complements each base, and reversing the axes reverses their order.
    return logs - logs[::-1].reshape([4] * _K).T.ravel()


def _on_better_strand(reads: Sequences, call: Classifier, log_odds: np.ndarray) -> Calls:
    """Try the likelier strand, and the other one too where that leaves doubt."""
    words = Words.of(reads, _K, distinct=True)
    totals = words.sums(log_odds, (0, len(reads)))
    reverse = totals < 0
    # Even where nothing tells the strands apart, a read and its complement agree.
    tied = reads.take(np.flatnonzero(totals == 0))
    other = tied.reverse_complemented()
    reverse[totals == 0] = [a > b for a, b in zip(tied.texts(), other.texts(), strict=True)]
    reads = reads.reverse_complemented(reverse)
    calls = replace(call(reads), reverse=reverse)

    weak = np.abs(totals) < np.maximum(_CLEAR_EACH * words.counts, _CLEAR_TOTAL)
    rows = np.flatnonzero(weak | ~calls.related)
    if len(rows):
        second = call(reads.take(rows).reverse_complemented())
        second = replace(second, reverse=~reverse[rows])
        better = second.related & (second.match > calls.match[rows])
        for name, values in calls.arrays().items():
            values[rows[better]] = getattr(second, name)[better]
    calls.match[words.counts < _LEAST_WORDS] = 0
    calls.confidence[~calls.related] = 0
    calls.depth[words.counts == 0] = 0
    return calls
