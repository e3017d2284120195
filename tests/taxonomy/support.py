"""Small references, and plain twins of the classifiers."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd

from q2_otukernel.core.taxonomy.lineages import Lineages
from q2_otukernel.core.taxonomy.reference import Reference
from tests.support import as_sequences, import_text, mutated, random_dna, sequences_artifact


def simulated(rng, families=3, genera=3, members=(1, 2, 4), length=300):
    """Return (sequence, lineage) pairs: members differ by 2%, genera by 10%."""
    root, pairs = random_dna(rng, length), []
    for f in range(families):
        family = mutated(rng, root, length // 10)
        for g in range(genera):
            genus = mutated(rng, family, length // 20)
            for _ in range(members[g % len(members)]):
                pairs.append((mutated(rng, genus, length // 100), f"Life;F{f};G{f}.{g}"))
    return pairs


def reference_of(pairs):
    sequences = as_sequences([text for text, _ in pairs])
    return Reference.of(sequences, Lineages.of(sequences.ids, [name for _, name in pairs]))


def texts_of(reference):
    """Return a reference's sequences, in its own order."""
    return [text.decode() for text in reference.sequences().texts()]


def reference_artifacts(pairs):
    rows = "".join(f"r{i}\t{lineage}\n" for i, (_, lineage) in enumerate(pairs))
    return (
        sequences_artifact({f"r{i}": text for i, (text, _) in enumerate(pairs)}),
        import_text("FeatureData[Taxonomy]", "Feature ID\tTaxon\n" + rows),
    )


def table_of(classification):
    """Read a classification's file as it stands, every cell as text."""
    path = classification.view(classification.format).path / "taxonomy.tsv"
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False, index_col=0)


def words_of(text, k):
    found = (text[i : i + k] for i in range(len(text) - k + 1))
    return [word for word in found if "N" not in word]


def profile(text, k):
    counts = Counter(words_of(text, k))
    row = np.array([counts["".join(word)] for word in product("ACGT", repeat=k)])
    return row / row.sum()


def plain_log_likelihoods(method, groups, read, k):
    """Return log2 q as the paper defines it: a row for each of the read's words."""
    if method == "rdp":
        groups = [[set(words_of(text, k)) for text in group] for group in groups]
        everyone = [each for group in groups for each in group]
        rows = []
        for word in dict.fromkeys(words_of(read, k)):
            p = (sum(word in each for each in everyone) + 0.5) / (len(everyone) + 1)
            rows.append(
                [(sum(word in each for each in g) + p) / (len(g) + 1) for g in groups]
            )
        return np.log2(rows)
    counts = [Counter(word for text in g for word in words_of(text, k)) for g in groups]

    def q(word, c):
        if method == "multinomial":
            return (c[word] + 4.0**-k) / (c.total() + 1)
        return (c[word] + 4.0**-k) / sum(c[word[:-1] + base] + 4.0**-k for base in "ACGT")

    return np.log2([[q(word, c) for c in counts] for word in words_of(read, k)])


def plain_edits(read, sequence):
    """The fewest edits that place the read within the sequence; N matches anything."""
    row = np.zeros(len(sequence) + 1, int)
    steps, letters = np.arange(len(row)), np.array(list(sequence))
    for base in read:
        differs = (letters != base) & (letters != "N") & (base != "N")
        row = np.minimum(row + 1, np.r_[len(read), row[:-1] + differs])
        row = np.minimum.accumulate(row - steps) + steps
    return row.min()
