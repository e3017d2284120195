"""Put related sequences on one strand, with no reference database.

A profile is the set of 12-mers of sequences that share a strand. A sequence's
strand is clear when many of its words are in the profile as it stands and few
are for its reverse complement, or the other way round. The profile grows from the most
typical sequence of a sample, taking in each one whose strand becomes clear.
What it leaves unclear may be another family, such as a second marker gene, and
gets a profile of its own. The last few are compared both ways (strays.py).
"""

import numpy as np

from q2_otukernel.core.jit import inline_no_refcount, njit
from q2_otukernel.core.sequences.encoding import AMBIGUOUS, Sequences
from q2_otukernel.core.sequences.occurrences import Occurrences
from q2_otukernel.core.sequences.strays import linked_strands
from q2_otukernel.core.threads import map_blocks, spans

FORWARD, UNCLEAR, REVERSED = 1, 0, -1

_K = 12
_WORD_MASK = 4**_K - 1
_BLOCK = 2048
# Keeps the profile under 3% of all words, which bounds the chance hits.
_SAMPLE_LETTERS = 500_000
# Bounds on the time, for input in which few sequences are related.
_MOST_SEEDS, _MOST_FAMILIES = 16, 16
# Clear evidence: this many words, this fraction of all, and this many times the
# other strand's. Chance hits come in short runs, and stay well below all three.
_LEAST_HITS, _LEAST_FRACTION, _LEAST_RATIO = 12, 0.08, 4
# No close relative of a sequence with more hits than this, for each letter, is unclear.
_BARELY = 0.3
# A sample was read from one strand if at most this fraction of its features was not.
_MOST_STRAYS = 0.05


def strands(sequences: Sequences, reference: Sequences | None = None) -> np.ndarray:
    """Return FORWARD, REVERSED or UNCLEAR for each sequence.

    Forward is the strand of ``reference``, whose sequences must share one, and
    then no sequence's call depends on another's. Without it, forward is the
    strand of the majority.
    """
    if reference is not None:
        sample = _sample(reference)
        profile = _profile(sample, np.full(len(sample), FORWARD, np.int8))
        return _judge(sequences, profile)[0]
    return strands_by_family(sequences)[0]


def strands_by_family(sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """Return the calls of ``strands``, and a mask of the main family's sequences."""
    calls = np.zeros(len(sequences), np.int8)
    main = np.zeros(len(sequences), bool)
    leanings = np.zeros(len(sequences), np.int64)
    for _ in range(_MOST_FAMILIES):
        rows = np.flatnonzero(calls == UNCLEAR)
        rest = sequences.take(rows)
        family, margins = _judge(rest, _grown_profile(_sample(rest)))
        size = np.count_nonzero(family)
        if size < 2:
            break
        # An evenly mixed family has no majority to speak of, so it sides with
        # the few words that it shares with earlier ones.
        majority, leaning = family.sum(), family @ leanings[rows]
        vote = leaning if leaning and 2 * abs(majority) < size else majority
        calls[rows] = -family if vote < 0 else family
        leanings[rows] += -margins if vote < 0 else margins
        if not main.any():
            main = calls != UNCLEAR
    _link_the_rest(
        sequences, calls, ~main | (np.abs(leanings) < _BARELY * sequences.lengths)
    )
    return calls, main


def _link_the_rest(sequences: Sequences, calls: np.ndarray, weak: np.ndarray) -> None:
    """Call the unclear sequences that are like each other, or like a ``weak`` clear one."""
    unclear = calls == UNCLEAR
    if not unclear.any():
        return
    rest, rows = sequences.take(unclear), np.flatnonzero(weak)
    profile = _profile(rest, np.full(len(rest), FORWARD, np.int8))
    rows = rows[unclear[rows] | (_judge(sequences.take(rows), profile)[0] != UNCLEAR)]
    turned = sequences.take(rows).reverse_complemented(calls[rows] == REVERSED)
    calls[unclear] = linked_strands(turned, ~unclear[rows])[unclear[rows]]


def strands_in_study(sequences: Sequences, held: Occurrences) -> np.ndarray:
    """As ``strands``, but where whole samples are reversed, off-target reads go along."""
    calls, main = strands_by_family(sequences)
    if not (calls[main] == REVERSED).any():
        return calls
    placed = held.among(main)
    turned = placed.share(calls == REVERSED)
    pure = (np.minimum(turned, 1 - turned) <= _MOST_STRAYS) & (placed.richness > 0)
    if pure.mean() > 0.5 and (turned[pure] > 0.5).any():
        following = ~main & pure[held.homes]
        calls[following] = np.where(turned > 0.5, REVERSED, FORWARD)[held.homes[following]]
    return calls


def _sample(sequences: Sequences) -> Sequences:
    step = len(sequences.letters) // _SAMPLE_LETTERS + 1
    return sequences.take(np.arange(0, len(sequences), step))


def _grown_profile(sample: Sequences) -> np.ndarray:
    # A few trial seeds guard against starting from an off-target read.
    trials = sample.take(np.arange(0, len(sample), len(sample) // (4 * _MOST_SEEDS) + 1))
    calls = np.zeros(len(trials), np.int8)
    for seed in range(0, len(trials), len(trials) // _MOST_SEEDS + 1):
        if calls[seed] == UNCLEAR:
            grown = np.zeros_like(calls)
            grown[seed] = FORWARD
            _grow(trials.codes, trials.offsets, grown, _profile(trials, grown))
            calls = max(calls, grown, key=np.count_nonzero)
    profile = _profile(trials, calls)
    _grow(sample.codes, sample.offsets, np.zeros(len(sample), np.int8), profile)
    return profile


def _profile(sequences: Sequences, calls: np.ndarray) -> np.ndarray:
    """Two bits a word, four words a byte: seen forward (low), seen reversed (high)."""
    profile = np.zeros(4**_K // 4, np.uint8)
    _add_all(sequences.codes, sequences.offsets, calls, profile)
    return profile


def _judge(sequences: Sequences, profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each sequence's call, and its forward less its reverse hits."""
    codes, offsets = sequences.codes, sequences.offsets
    calls = np.zeros(len(sequences), np.int8)
    margins = np.zeros(len(sequences), np.int64)

    def judge(span: tuple[int, int]) -> None:
        part = slice(*span)
        _call_all(
            codes, offsets[span[0] : span[1] + 1], profile, calls[part], margins[part]
        )

    map_blocks(judge, spans(len(sequences), _BLOCK))
    return calls, margins


@inline_no_refcount
def _call(read: np.ndarray, profile: np.ndarray) -> tuple[int, int]:
    """Look each word up as it is made: listing the words first takes twice as long."""
    word, run = np.uint32(0), 0
    count = forward = reverse = 0
    for code in read:
        word = np.uint32((word << 2 | code & 3) & _WORD_MASK)
        run = run + 1 if code < AMBIGUOUS else 0
        if run >= _K:
            seen = profile[np.uint32(word >> 2)] >> 2 * (word & 3)
            count += 1
            forward += seen & 1
            reverse += seen >> 1 & 1
    needed = max(_LEAST_HITS, _LEAST_FRACTION * count, _LEAST_RATIO * min(forward, reverse))
    if max(forward, reverse) < needed:
        return UNCLEAR, forward - reverse
    return FORWARD if forward > reverse else REVERSED, forward - reverse


@inline_no_refcount
def _add(read: np.ndarray, call: int, profile: np.ndarray) -> None:
    bit = 1 if call == FORWARD else 2
    word = other = run = 0
    for code in read:
        word = (word << 2 | code & 3) & _WORD_MASK
        other = other >> 2 | (3 - (code & 3)) << 2 * (_K - 1)
        run = run + 1 if code < AMBIGUOUS else 0
        if run >= _K:
            profile[word >> 2] |= bit << 2 * (word & 3)
            profile[other >> 2] |= (3 - bit) << 2 * (other & 3)


@njit
def _add_all(
    codes: np.ndarray, offsets: np.ndarray, calls: np.ndarray, profile: np.ndarray
) -> None:
    for i in range(len(calls)):
        if calls[i] != UNCLEAR:
            _add(codes[offsets[i] : offsets[i + 1]], calls[i], profile)


@njit
def _call_all(
    codes: np.ndarray,
    offsets: np.ndarray,
    profile: np.ndarray,
    calls: np.ndarray,
    margins: np.ndarray,
) -> None:
    for i in range(len(calls)):
        calls[i], margins[i] = _call(codes[offsets[i] : offsets[i + 1]], profile)


@njit
def _grow(
    codes: np.ndarray, offsets: np.ndarray, calls: np.ndarray, profile: np.ndarray
) -> None:
    growing = True
    while growing:
        growing = False
        for i in range(len(calls)):
            if calls[i] == UNCLEAR:
                read = codes[offsets[i] : offsets[i + 1]]
                calls[i], _ = _call(read, profile)
                if calls[i] != UNCLEAR:
                    _add(read, calls[i], profile)
                    growing = True
