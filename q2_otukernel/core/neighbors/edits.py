"""The distance between unaligned sequences, for 256 pairs at once.

Place the shorter sequence within the longer. Each edit is a difference, and so is
each end at which the longer overhangs. Of the placements with fewest differences,
take the one with most such ends; of two equally long sequences, either may overhang.

    distance = differences / (the shorter's length + overhanging ends)

The table of edit costs has a row for each letter of the query, and a column for each of
the partner's. Adjacent cells differ by at most one, so a row is two slices (slices.py) a
column: where the cost goes up from the left, and where it goes down. A cell then takes
eight logical steps (Myers 1999). Only a band of diagonals is kept, with the cost at its
left edge. Every few rows it is trimmed to the cells that can still end within the limit.

Columns before the first match every letter, as do those after the last if the two are
equally long. That carries the query's overhangs to the first and last rows, where the
partner's are.
"""

from typing import NamedTuple

import numpy as np

from q2_otukernel.core.bits import full_adder
from q2_otukernel.core.jit import inline, inline_no_refcount, njit
from q2_otukernel.core.lanes import (
    aligned_zeros,
    bits_of,
    convert,
    filled,
    load,
    mask_of,
    minimum,
    store,
    where,
)
from q2_otukernel.core.neighbors.dispatch import typed_once
from q2_otukernel.core.neighbors.graph import ROUNDING
from q2_otukernel.core.neighbors.slices import (
    BATCH,
    LETTERS,
    PLANES,
    WORDS,
    Packed,
    add,
    bit_of_each,
    spell,
)

# The rows from one trim to the next.
STRIDE = 32
# A result is 4 * differences + the number of flush ends, or one of these.
FAR, DOUBTFUL = 1 << 20, -1

# How a pass lets a placement start. The last is any of the others, at its price.
_FLUSH, _PARTNER_OVERHANGS, _QUERY_OVERHANGS, _ANY_START = range(4)
# Numbers of up to 16 bits, and slices that mark some pairs of a batch.
_EDGE, _WALKER, _MARKS = range(3)
_ALIVE, _EQUALLY_LONG = range(2)
_NUMBER_BITS, _TOO_MANY = 16, 30_000
# A batch of one query costs half as much as a batch of several.
_LEAST_ALONE = BATCH // 2


@typed_once
class Candidates(NamedTuple):
    """Pairs of rows in order of their queries, none of which is longer than its partner."""

    queries: np.ndarray
    partners: np.ndarray
    results: np.ndarray


@typed_once
class Floors(NamedTuple):
    """Pair p has at least ``edits[p, i]`` edits after row ``i * STRIDE``, if that is known.

    From one i to the next, no figure falls by more than ``fall``.
    """

    edits: np.ndarray
    fall: int


NO_FLOORS = Floors(np.empty((0, 0), np.int16), 0)


@typed_once
class Table(NamedTuple):
    """One thread's work space. Column c is slice ``margin + c`` of a row."""

    margin: int
    ups: np.ndarray
    downs: np.ndarray
    # For each letter, where the partners lack it. The last row is for mixed queries.
    unequal: np.ndarray
    unequal_queries: np.ndarray
    square: np.ndarray
    numbers: np.ndarray
    # These have an entry for each pair of the batch.
    queries: np.ndarray
    partners: np.ndarray
    extra: np.ndarray  # the letters by which the partner is longer
    costs: np.ndarray  # of ending flush, and within the partner, and within the query


def new_table(longest: int, cutoff: float) -> Table:
    margin = edit_limit.py_func(longest, cutoff) + 1
    size = WORDS * (longest + 2 * margin + 64 + STRIDE)
    return Table(
        margin,
        ups=aligned_zeros((size,), np.uint64),
        downs=aligned_zeros((size,), np.uint64),
        unequal=aligned_zeros((LETTERS + 1, size), np.uint64),
        unequal_queries=aligned_zeros((LETTERS, size), np.uint64),
        square=aligned_zeros((PLANES * BATCH,), np.uint64),
        numbers=aligned_zeros((3, _NUMBER_BITS * WORDS), np.uint64),
        queries=np.zeros(BATCH, np.int32),
        partners=np.zeros(BATCH, np.int32),
        extra=np.zeros(BATCH, np.int16),
        costs=np.zeros((3, BATCH), np.int16),
    )


@inline
def edit_limit(length: int, cutoff: float) -> int:
    """Return the most differences that a close partner of a query can have."""
    return int(cutoff * (length + 2) + ROUNDING)


@inline
def sure_limit(length: int, cutoff: float) -> int:
    """Return the most differences that are close whichever ends overhang."""
    allowed = int(cutoff * length)
    return allowed - (allowed / length > cutoff)


@inline
def distance_of(result: int, length: int) -> float:
    return (result >> 2) / (length + 2 - (result & 3))


@njit(_nrt=False)
def measure(
    packed: Packed,
    candidates: Candidates,
    chosen: np.ndarray,
    cutoff: float,
    exact: bool,
    floors: Floors,
    table: Table,
) -> None:
    """Set the results of the ``chosen`` pairs, which are FAR beyond the limit.

    An ``exact`` result takes a pass for each way to start. Otherwise there is one pass for
    all, and a result is FAR, DOUBTFUL, or that of some placement within the cutoff.
    """
    queries, partners, results = candidates
    lengths, costs = packed.lengths, table.costs
    first = 0
    while first < len(chosen):
        query = np.uint32(queries[chosen[first]])
        length, size = lengths[query], min(BATCH, len(chosen) - first)
        lane = since = widest = equal = 0
        while lane < size:
            pair = np.uint32(chosen[np.uint64(first + lane)])
            ours, theirs = np.uint32(queries[pair]), np.uint32(partners[pair])
            if ours != query:
                # A query with many partners shares no batch.
                ahead = first + lane + _LEAST_ALONE
                many = ahead < len(chosen) and queries[chosen[ahead]] == ours
                if many or lane - since >= _LEAST_ALONE or lengths[ours] != length:
                    break
                query, since = ours, lane
            at, extra = np.uint64(lane), lengths[theirs] - length
            table.queries[at], table.partners[at], table.extra[at] = ours, theirs, extra
            widest, equal = max(widest, extra), equal | (extra == 0)
            results[pair] = FAR
            lane += 1
        batch, first = chosen[first : first + lane], first + lane

        limit, sure = edit_limit(length, cutoff), sure_limit(length, cutoff)
        spelled = int(np.int64(0))  # not a constant, for which _align would compile again
        for start in range(_FLUSH if exact else _ANY_START, 4 - exact - (exact > equal)):
            spelled = _align(packed, batch, limit, widest, start, spelled, floors, table)
            for lane in range(len(batch)):
                at = np.uint64(lane)
                flush, within_partner = int(costs[0, at]), int(costs[1, at])
                within_query = costs[2, at] if table.extra[at] == 0 else _TOO_MANY
                if start == _PARTNER_OVERHANGS:
                    within_query = _TOO_MANY
                elif start == _QUERY_OVERHANGS:
                    within_partner = _TOO_MANY
                    flush = flush if table.extra[at] == 0 else _TOO_MANY
                overhung = min(within_partner, within_query) + 1
                pair, least = np.uint32(batch[at]), min(flush, overhung)
                if exact:
                    result = min(4 * flush + 1, 4 * overhung) + (4 if start else 1)
                    if result >> 2 <= limit:
                        results[pair] = min(results[pair], result)
                else:
                    # Of equally long sequences, each may have overhung at one end.
                    most = flush if table.extra[at] == 0 else least
                    result = 4 * most + 2 if most <= sure else DOUBTFUL
                    results[pair] = result if least <= limit else FAR


@inline_no_refcount
def _align(
    packed: Packed,
    batch: np.ndarray,
    limit: int,
    widest: int,
    start: int,
    spelled: int,
    floors: Floors,
    table: Table,
) -> int:
    """Fill the table, and leave the ``costs`` of each way to end.

    ``spelled`` counts the chunks of letters that an earlier pass sliced; it is returned.
    """
    margin, ups, downs, unequal = table.margin, table.ups, table.downs, table.unequal
    edge, marks = table.numbers[_EDGE], table.numbers[_MARKS]
    query, size = table.queries[0], len(batch)
    length, mixed = packed.lengths[query], table.queries[size - 1] != query
    # The band's diagonals. A number is a cost less limit + 1, so negative if within it.
    low, high = -limit, widest + limit
    bits = 2
    while bits < _NUMBER_BITS and high - low + limit + 2 * STRIDE >> bits - 1:
        bits += 1
    none, every = filled(0, np.uint64, WORDS), filled(-1, np.uint64, WORDS)
    for word in range(WORDS):
        marks[WORDS * _ALIVE + word] = (1 << min(max(size - 64 * word, 0), 63)) - 1
        marks[WORDS * _ALIVE + word] |= np.uint64(size >= 64 * word + 64) << np.uint64(63)
        marks[WORDS * _EQUALLY_LONG + word] = bits_of(load(table.extra, 64 * word, 64) == 0)
    equal = load(marks, WORDS * _EQUALLY_LONG, WORDS)

    for bit in range(bits):
        store(edge, WORDS * bit, every & -(-limit - 1 >> bit & 1))
    for column in range(high, low, -1):
        # A step away from column 0 costs one, unless it is within an overhang.
        ours = _PARTNER_OVERHANGS if column > 0 else _QUERY_OVERHANGS
        step = none if start == ours else every
        if start == _ANY_START and not 0 <= column <= 1:
            step = none if column > 0 else ~equal
        store(ups, WORDS * (margin + column), step if column > 0 else none)
        store(downs, WORDS * (margin + column), none if column > 0 else step)
        if column <= 0:
            add(edge, bits, step, none)

    for top in range(0, length, STRIDE):
        if top or len(floors.edits):
            low, high = _trim(batch, top, low, high, bits, floors, table)
            if low > high:
                table.costs[:] = _TOO_MANY
                return spelled
            # An edit spoils one word, so a path may drift as far as its floor falls.
            for _ in range(min(floors.fall, low + limit)):
                store(ups, WORDS * (margin + top + low), none)
                store(downs, WORDS * (margin + top + low), every)
                add(edge, bits, every, none)
                low -= 1
        bottom, known = min(top + STRIDE, length), top + high
        high = min(high + floors.fall, widest + limit)
        for column in range(known + 1, bottom + high + 1):
            store(ups, WORDS * (margin + column), every)
            store(downs, WORDS * (margin + column), none)

        while 64 * spelled < bottom + max(high, 0):
            first = margin + 1 + 64 * spelled
            for side in range(1 + mixed):
                sequences = table.queries if side else table.partners
                into = table.unequal_queries if side else unequal
                spell(packed, sequences[:size], spelled, table.square, into, first)
            past = max(first, margin + 1 + length)
            for at in range(WORDS * past, WORDS * min(first + 64, past + limit), WORDS):
                for letter in range(LETTERS):
                    store(
                        unequal, (letter, at), load(unequal, (letter, at), WORDS) & ~equal
                    )
            spelled += 1

        for row in range(top + 1, bottom + 1):
            left, right = WORDS * (margin + row + low), WORDS * (margin + row + high + 1)
            if mixed:
                letter = LETTERS
                _compare(table, WORDS * (margin + row), left, right)
            else:
                letter, at = 0, packed.starts[query] + PLANES * (row - 1 >> 6)
                for plane in range(PLANES):
                    word = int(np.int64(packed.words[np.uint64(at + plane)]))
                    letter |= (word >> (row - 1 & 63) & 1) << plane
            rise = load(unequal, (letter, left), WORDS) & ~load(downs, left, WORDS)
            add(edge, bits, rise, none)
            # The changes in cost from the row above, in the column on the left.
            more, less = every, none
            while left < right:
                up, down = load(ups, left, WORDS), load(downs, left, WORDS)
                # Only two steps lead from one ``less`` to the next, and they set the pace.
                held = load(unequal, (letter, left), WORDS) & ~less
                rise = held & ~down
                store(ups, left, less | rise & ~more)
                store(downs, left, more & ~rise)
                more, less = down | rise & ~up, up & ~held
                left += WORDS

    _read_last_row(size, margin + length, low, high, limit, bits, table)
    return spelled


@inline_no_refcount
def _compare(table: Table, row: int, left: int, right: int) -> None:
    """Mark where partners differ from their own queries' letters in a row."""
    ours, theirs = table.unequal_queries, table.unequal
    while left < right:
        differ = filled(-1, np.uint64, WORDS)
        for letter in range(LETTERS):
            differ &= load(ours, (letter, row), WORDS) | load(theirs, (letter, left), WORDS)
        store(theirs, (LETTERS, left), differ)
        left += WORDS


@inline_no_refcount
def _trim(
    batch: np.ndarray,
    row: int,
    low: int,
    high: int,
    bits: int,
    floors: Floors,
    table: Table,
) -> tuple[int, int]:
    """Return the first and last diagonal on which some pair may still be close."""
    edge, walker = table.numbers[_EDGE], table.numbers[_WALKER]
    marks, floor = table.numbers[_MARKS], table.costs[0]
    carry = anywhere = filled(0, np.uint64, WORDS)
    for lane in range(len(batch) if len(floors.edits) else 0):
        floor[lane] = floors.edits[np.uint32(batch[lane]), np.uint64(row // STRIDE)]
    for bit in range(bits):
        total = load(edge, WORDS * bit, WORDS)
        if len(floors.edits):
            bit_of_each(floor, bit, walker, bit)
            total, carry = full_adder(total, load(walker, WORDS * bit, WORDS), carry)
        store(walker, WORDS * bit, total)

    alive, first, last = load(marks, WORDS * _ALIVE, WORDS), high + 1, high
    for diagonal in range(low, high + 1):
        if diagonal > low:
            at = WORDS * (table.margin + row + diagonal)
            down = load(table.downs, at, WORDS)
            change = load(table.ups, at, WORDS) | down
            add(walker, bits, change, down)
            if first > high:
                add(edge, bits, change, down)
        within = load(walker, WORDS * (bits - 1), WORDS) & alive
        if bits_of(within != 0):
            first, last, anywhere = min(first, diagonal), diagonal, anywhere | within
    # The others' numbers may go on to overflow.
    store(marks, WORDS * _ALIVE, anywhere)
    return first, last


@inline_no_refcount
def _read_last_row(
    size: int, corner: int, low: int, high: int, limit: int, bits: int, table: Table
) -> None:
    """Turn the last row into numbers, 16 pairs at a time, and keep the least."""
    numbers = table.numbers.view(np.uint16)
    ups, downs = table.ups.view(np.uint16), table.downs.view(np.uint16)
    many = filled(_TOO_MANY, np.uint16, 16)
    for part in range(size + 15 >> 4):
        cost = filled(limit + 1, np.uint16, 16)
        for bit in range(bits):
            worth = -(1 << bit) if bit == bits - 1 else 1 << bit
            held = mask_of(numbers[_EDGE, np.uint64(16 * bit + part)])
            cost += convert(held, np.uint16) * worth
        extra = load(table.extra, 16 * part, 16)
        flush = within_partner = within_query = many
        for diagonal in range(low, high + 1):
            if diagonal > low:
                at = np.uint64(16 * (corner + diagonal) + part)
                cost += convert(mask_of(ups[at]), np.uint16)
                cost -= convert(mask_of(downs[at]), np.uint16)
            flush = where(extra == diagonal, cost, flush)
            within_partner = minimum(within_partner, where(extra >= diagonal, cost, many))
            if diagonal >= 0:
                within_query = minimum(within_query, cost)
        alive = mask_of(numbers[_MARKS, np.uint64(16 * _ALIVE + part)])
        store(table.costs, (0, 16 * part), where(alive, flush, many))
        store(table.costs, (1, 16 * part), where(alive, within_partner, many))
        store(table.costs, (2, 16 * part), where(alive, within_query, many))
