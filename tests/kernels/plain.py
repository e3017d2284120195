"""The kernels as their definitions read: a count for every feature of every sequence."""

from collections import Counter
from functools import cache

import numpy as np

from tests.support import mutated, random_dna


@cache
def neighbourhood(word, mismatches):
    if not (word and mismatches):
        return [word]
    return [
        letter + rest
        for letter in "ACGT"
        for rest in neighbourhood(word[1:], mismatches - (letter != word[0]))
    ]


def feature_map(kernel, text):
    k = kernel.k
    windows = {i: text[i : i + k] for i in range(len(text) - k + 1)}
    clean = {i: word for i, word in windows.items() if set(word) <= set("ACGT")}
    if kernel.name == "identity":
        return Counter()
    if kernel.name == "gappy-pair":
        return Counter(
            (word, gap, clean[i + k + gap])
            for i, word in clean.items()
            for gap in range(kernel.gaps + 1)
            if i + k + gap in clean
        )
    return Counter(u for v in clean.values() for u in neighbourhood(v, kernel.mismatches))


def matrix(kernel, texts):
    maps = [feature_map(kernel, text) for text in texts]
    q = np.array(
        [[sum(a[u] * b[u] for u in a.keys() & b.keys()) for b in maps] for a in maps], float
    )
    np.fill_diagonal(q, np.maximum(q.diagonal(), 1))
    return q / np.sqrt(np.outer(q.diagonal(), q.diagonal())) if kernel.normalize else q


def family(rng, count, length):
    """Related sequences, with the awkward ones first."""
    root = random_dna(rng, length)
    half = length // 2
    texts = [root, root, "AC", "N" * length, "A" * length, f"{root[:half]}NR{root[half:]}"]
    while len(texts) < count:
        parent = root if len(texts) < 8 else texts[rng.integers(6, len(texts))]
        texts.append(mutated(rng, parent, rng.integers(1, 5)))
    return texts
