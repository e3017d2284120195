"""The neighbour search against brute force."""

import functools
from pathlib import Path

import numpy as np
import pytest

from q2_otukernel.core import memory
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.neighbors import floors, pivots, search, unaligned, word_index
from q2_otukernel.core.neighbors.graph import GAP_RULES, Distance, joined
from q2_otukernel.core.neighbors.search import close_links, close_pairs
from q2_otukernel.core.threads import use_threads
from tests.clustering import twins
from tests.clustering.support import linked_pairs
from tests.support import as_sequences, data, mutated, random_dna, read_records


def found(texts, cutoff, aligned=False, **rules):
    """Return {(i, j): distance}, having checked that the quick way finds the same."""
    # mothur's distances between aligned sequences ask for no coverage.
    rules = {"min_coverage": 0.0} | rules if aligned else rules
    arguments = as_sequences(texts, aligned), cutoff, Distance(**rules)
    neighbors = close_pairs(*arguments)
    first, second, distances = (column.tolist() for column in neighbors.pairs())
    assert linked_pairs(close_links(*arguments).graph) == list(
        zip(first, second, strict=True)
    )
    return dict(zip(zip(first, second, strict=True), distances, strict=True))


def relatives(rng, length, cutoff, count):
    """Make reads around the cutoff, with trimmed ends, staggered starts and Ns."""
    parent, most = random_dna(rng, length + 40), int(length * cutoff) + 2
    texts = []
    for _ in range(count):
        text = mutated(rng, parent, rng.integers(most))
        start = rng.choice([0, 0, 0, 1, 2, rng.integers(most), rng.integers(20)])
        text = text[start : start + length + rng.choice([0, 0, 0, 1, rng.integers(20)])]
        texts.append(text.replace("ACG", "ANG", rng.integers(2)))
    return texts


@pytest.mark.parametrize(
    ("length", "cutoff", "count"),
    [
        (3, 0.5, 25),
        (16, 0.2, 30),
        (31, 0.5, 30),
        (64, 0.0, 20),
        (64, 0.1, 18),
        (98, 0.03, 18),
        (120, 0.15, 14),
        (253, 0.03, 9),
        (300, 0.25, 7),
    ],
)
def test_unaligned_equals_brute_force(length, cutoff, count):
    texts = relatives(np.random.default_rng(length), length, cutoff, count)
    texts += [texts[0], "A" * length, "A" * (length + 1), "N" * length]
    expected = twins.close_pairs(texts, cutoff, twins.unaligned_distance)
    assert expected
    assert found(texts, cutoff) == expected


@pytest.mark.parametrize("min_coverage", [0, 0.5, 1])
def test_min_coverage(rng, min_coverage):
    parent = random_dna(rng, 100)
    texts = [parent[start:stop] for start in (0, 7) for stop in (20, 50, 57, 80, 100)]
    distance = functools.partial(twins.unaligned_distance, min_coverage=min_coverage)
    expected = twins.close_pairs(texts, 0.05, distance)
    assert found(texts, 0.05, min_coverage=min_coverage) == expected


@pytest.mark.parametrize("count_end_gaps", [True, False])
@pytest.mark.parametrize("gap_rule", GAP_RULES)
def test_needleman_equals_a_plain_alignment(rng, gap_rule, count_end_gaps):
    texts = [text[:60] for text in relatives(rng, 56, 0.04, 9)]
    rules = {"gap_rule": gap_rule, "count_end_gaps": count_end_gaps}

    def distance(a, b):
        return twins.aligned_distance(*twins.needleman_wunsch(a, b), **rules)

    expected = twins.close_pairs(texts, 0.3, distance)
    assert found(texts, 0.3, aligner="needleman", **rules) == expected


@pytest.mark.parametrize("least_limit", [0, 24])
@pytest.mark.parametrize("fewest_tiles", [1, 100])
def test_long_overhang_of_an_equally_long_read(rng, monkeypatch, fewest_tiles, least_limit):
    """Either read overhangs by as much as the other's inserted letters allow."""
    monkeypatch.setattr(word_index, "_FEWEST_TILES", fewest_tiles)
    monkeypatch.setattr(unaligned, "_MANY_SEQUENCES", 0)
    monkeypatch.setattr(floors, "LEAST_LIMIT", least_limit)
    for inserted in range(2, 15, 2):
        text = random_dna(rng, 500)
        grown = "".join(text[30 * i : 30 * i + 30] + "A" for i in range(inserted))
        grown += text[30 * inserted :]
        for pair in ([text, grown[:500]], [text[::-1], grown[:500][::-1]]):
            # Copies make enough survivors for the best cuts to be sought.
            assert found(pair * 6, 0.03)[0, 1] == twins.unaligned_distance(*pair)


@pytest.mark.parametrize("aligned", [False, True])
def test_many_tiles_and_full_lanes(rng, aligned):
    """Substitutions at spaced positions make a Hamming distance the true one."""
    letters = np.tile(rng.integers(4, size=200), (1100, 1))
    letters[:, 5:195:16] = (letters[:, 5:195:16] + rng.integers(2, size=(1100, 12))) % 4
    texts = ["".join(row) for row in np.array(list("ACGT"))[letters]]
    hamming = (letters[:, None, 5:195:16] != letters[None, :, 5:195:16]).sum(axis=2)
    close = np.argwhere(np.triu(hamming <= 4, 1)).tolist()
    with use_threads(2):
        assert found(texts, 0.02, aligned) == {
            (i, j): hamming[i, j] / 200 for i, j in close
        }


@pytest.mark.parametrize(("length", "cutoff"), [(150, 0.04), (330, 0.1)])
def test_full_batches_of_reads_with_indels(rng, monkeypatch, length, cutoff):
    """Batches of one query and of several agree, with floors and without."""
    texts = relatives(rng, length, cutoff, 560)
    monkeypatch.setattr(floors, "LEAST_LIMIT", 0)
    pairs = found(texts, cutoff)
    monkeypatch.setattr(floors, "LEAST_LIMIT", np.inf)
    assert found(texts, cutoff) == pairs
    # With best cuts, which are listed a tile or two at a time.
    monkeypatch.setattr(unaligned, "_MANY_SEQUENCES", 0)
    monkeypatch.setattr(floors, "_MOST_PAIRS", 600)
    assert found(texts, cutoff) == pairs
    assert 0.05 < len(pairs) / (560 * 559 / 2) < 0.95
    some = twins.close_pairs(texts[:8], cutoff, twins.unaligned_distance)
    assert {pair: pairs[pair] for pair in pairs if pair[1] < 8} == some


@pytest.mark.parametrize("length", [150, 256])
def test_layouts_settle_only_close_pairs(rng, monkeypatch, length):
    texts = [text for _ in range(3) for text in relatives(rng, length, 0.04, 200)]
    texts += [texts[0] * 3, texts[0][:20], "N" * length]
    monkeypatch.setattr(unaligned, "_MANY_SEQUENCES", 0)
    monkeypatch.setattr(pivots, "LEAST_CROWD", 4)
    settle, settled = unaligned.settle, []

    def counting(*arguments):
        settle(*arguments)
        settled.append(np.unpackbits(arguments[-1].view(np.uint8)).sum())

    monkeypatch.setattr(unaligned, "settle", counting)
    pairs = found(texts, 0.04, min_coverage=0)
    assert sum(settled) > len(pairs) / 10


def test_the_sieve_of_tiles_loses_nothing(rng, monkeypatch):
    texts = [text for _ in range(120) for text in relatives(rng, 120, 0.04, 40)]
    arguments = as_sequences(texts), 0.05, Distance()
    every_tile = close_pairs(*arguments)
    monkeypatch.setattr(word_index, "_FEWEST_TILES", 1)
    assert len(every_tile.partners) > 10_000
    assert np.array_equal(close_pairs(*arguments).partners, every_tile.partners)


@pytest.mark.parametrize("count_end_gaps", [True, False])
@pytest.mark.parametrize("gap_rule", GAP_RULES)
@pytest.mark.parametrize("width", [7, 64, 65, 260])
def test_aligned_equals_brute_force(width, gap_rule, count_end_gaps):
    rng = np.random.default_rng(width)
    parent = rng.choice(list("ACGT-"), width)
    texts = ["-" * width]
    for _ in range(25):
        letters = parent.copy()
        letters[rng.integers(width, size=width // 20)] = rng.choice(list("ACGTNR"))
        for start in rng.integers(width, size=rng.integers(3)):
            letters[start : start + rng.choice([1, 2, 5, 140])] = "-"
        letters[: rng.integers(3)] = "."
        texts.append("".join(letters))
    rules = {"gap_rule": gap_rule, "count_end_gaps": count_end_gaps}
    for cutoff in (0.08, 1):
        distance = functools.partial(twins.aligned_distance, **rules)
        assert found(texts, cutoff, True, **rules) == twins.close_pairs(
            texts, cutoff, distance
        )


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        # onegap and eachgap, with and without end gaps, then nogaps
        ("ACGTACGTAC", "ACGTACGTAT", (1 / 10, 1 / 10, 1 / 10, 1 / 10, 1 / 10)),
        ("ACG---GTAC", "ACGTACGTAT", (2 / 8, 2 / 8, 4 / 10, 4 / 10, 1 / 7)),
        ("..GTACGTAC", "ACGTACGTAT", (2 / 9, 1 / 8, 3 / 10, 1 / 8, 1 / 8)),
        ("--GTACGT--", "ACGTACGTAC", (2 / 8, 0, 4 / 10, 0, 0)),
        ("ACGTACGT--", "ACGTACGTAC", (1 / 9, 0, 2 / 10, 0, 0)),
        ("AC--ACGTAC", "ACGT--GTAC", (2 / 8, 2 / 8, 4 / 10, 4 / 10, 0)),
        ("AC---CGTAC", "ACG-ACGTAC", (1 / 8, 1 / 8, 2 / 9, 2 / 9, 0)),
        ("ACNTRCGTAC", "ACNTYCGTAN", (1 / 10, 1 / 10, 1 / 10, 1 / 10, 1 / 10)),
        ("ACGTA.....", ".....CGTAC", (1, 1, 1, 1, 1)),
    ],
)
def test_gap_rules(a, b, expected):
    rules = [(rule, ends) for rule in GAP_RULES for ends in (True, False)]
    distances = [
        found([a, b], 1, True, gap_rule=r, count_end_gaps=e)[0, 1] for r, e in rules
    ]
    assert distances == [*expected, expected[-1]]


@pytest.mark.parametrize(
    ("name", "count"), [("seaweed", 10), ("fungi-its", 16), ("pacbio", 4)]
)
def test_real_reads_equal_brute_force(name, count):
    texts = sorted(read_records(data(f"{name}/rep-seqs.fasta.gz")).values())[500:][:count]
    expected = twins.close_pairs(texts, 0.03, twins.unaligned_distance)
    assert expected
    assert found(texts, 0.03) == expected


@pytest.mark.parametrize("parts", [2, 7, 50])
def test_parts_join_to_the_whole(rng, parts):
    arguments = as_sequences(relatives(rng, 80, 0.05, 30)), 0.05, Distance()
    whole = close_pairs(*arguments)
    pieces = joined([close_pairs(*arguments, part=(i, parts)) for i in range(parts)])
    for name in ("owners", "offsets", "partners", "distances"):
        assert np.array_equal(getattr(pieces, name), getattr(whole, name))


def test_a_schedulers_memory_limit_counts(tmp_path, monkeypatch):
    if not Path("/proc/self/cgroup").exists():
        pytest.skip("needs Linux")
    (tmp_path / "memory").mkdir()
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (tmp_path / name).write_text("1000\n")
    assert memory.available_bytes() > 0
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available_bytes() == 0


def test_a_job_that_cannot_fit_is_refused_from_a_sample(rng, monkeypatch):
    for module in (search, memory):
        monkeypatch.setattr(module, "available_bytes", lambda: 10**7)
    with pytest.raises(
        InputError, match=r"7,99\d,\d+ or so close pairs .* need about 0.25 GB"
    ):
        close_pairs(as_sequences([random_dna(rng, 50)] * 4000), 0.03, Distance())
    # As bits they fit, until the memory is less still.
    equal = as_sequences([random_dna(rng, 50)] * 4000)
    assert close_links(equal, 0.03, Distance()).graph.pairs == 4000 * 3999 // 2
    for module in (search, memory):
        monkeypatch.setattr(module, "available_bytes", lambda: 10**6)
    with pytest.raises(InputError, match=r"Denoise the reads.* need about 0.01 GB"):
        close_links(equal, 0.03, Distance())
    unrelated = as_sequences([random_dna(rng, 50) for _ in range(1000)])
    assert not len(close_pairs(unrelated, 0.03, Distance()).partners)
