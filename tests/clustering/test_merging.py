"""Studies merged from runs that were cut differently, and clean ones beside them."""

import functools
import gzip
import hashlib
import re
import shlex
import zlib

import biom
import numpy as np
import pandas as pd
import pytest
from q2cli.__main__ import qiime
from qiime2 import Artifact, Metadata, Visualization
from skbio import DistanceMatrix

from q2_otukernel.common.inputs import on_one_footing
from q2_otukernel.core.counts import Counts
from q2_otukernel.core.errors import InputError
from q2_otukernel.core.ids import as_ids
from tests.clustering.support import frame_of, groups_of, table_for
from tests.support import (
    ROOT,
    as_sequences,
    data,
    half_reversed,
    mutated,
    random_dna,
    read_records,
    report_folder,
    reverse_complement,
    sequences_artifact,
    table_artifact,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(other strand|stretch|lost a tail)")

PRIMERS = "GTGCCAGCAGCCGCGGTAA", "GTGTCAGCCGCCGCGGTAA"
SPACERS = ["TGCATCA"[:length] for length in range(8)]
JOINT = "N" * 10
ION, MGI = "ATCACCGACTGCCCATAGAGAGG", "AAGTCGGAGGCCAAGCGGTCTTAGGAAGACAA"
NEXTERA = "CTGTCTCTTATACACATCTCCGAGCCCACG"
SITES = {341: "CCTACGGG.GGC.GCAG", 515: "GTG.CAGC.GCCGCGGTAA", 806: "ATTAGA.ACCC..GTAGTCC"}


@functools.cache
def real(name, samples=None):
    """Return the first samples of a study, with the sequences as the features' ids."""
    table = biom.load_table(str(data(f"{name}/table.biom")))
    records = read_records(data(f"{name}/rep-seqs.fasta.gz"))
    counts = table.to_dataframe(dense=True).T.iloc[:samples].rename(columns=records)
    return counts.loc[:, counts.any()]


def stools():
    return real("parkinsons", 12)


def genes():
    counts = real("pacbio")
    whole = [all(re.search(site, text) for site in SITES.values()) for text in counts]
    return counts.loc[:, whole].iloc[:, ::4]


def region(first, last):
    def cut(text):
        start = re.search(SITES[first], text).end() if first else 0
        return text[start : re.search(SITES[last], text).start()]

    return cut


V1V2, V3V4, V4 = region(None, 341), region(341, 806), region(515, 806)


def mates(first, last):
    return lambda text: V3V4(text)[:first] + JOINT + V3V4(text)[-last:]


def butted(first, last):
    return lambda text: mates(first, last)(text).replace(JOINT, "")


def ragged(shortest, longest, whole=0):
    """Trim by quality: give each organism four lengths of its own, and some whole reads."""

    def reads(text):
        rng = np.random.default_rng(zlib.crc32(text.encode()))
        lengths = [*rng.integers(shortest, longest + 1, 4), *[longest] * whole]
        return [text[:length] for length in lengths]

    return reads


def read_through(adapter, length):
    """Read past the end of a short insert, into its primer and an adapter."""
    return lambda text: (text + "ATTAGAAACCCCAGTAGTCC" + adapter * 9)[:length]


def ragged_mates(text):
    firsts, lasts = (ragged(120, 200)(V3V4(text)[::step]) for step in (1, -1))
    return [first + JOINT + last[::-1] for first, last in zip(firsts, lasts, strict=True)]


def fungi():
    return real("fungi-its", 6)


def resequenced(counts, run, name):
    """Make a run's table. ``run`` gives an organism's read, or several equally common."""
    reads = pd.Series(list(map(run, counts)), range(counts.shape[1])).explode()
    shares = counts.iloc[:, reads.index] * 8 / reads.groupby(level=0).transform(len).values
    return shares.T.groupby(reads.values).sum().T.rename(index=f"{name}-{{}}".format)


def merged(counts, *runs):
    return pd.concat(resequenced(counts, run, i) for i, run in enumerate(runs)).fillna(0)


def artifacts(counts):
    ids = {text: hashlib.md5(text.encode()).hexdigest() for text in counts}
    records = {id_: text for text, id_ in ids.items()}
    return table_artifact(counts.rename(columns=ids)), sequences_artifact(records)


def harmonized(otukernel, counts):
    table, sequences = otukernel.harmonize_features(*artifacts(counts))
    return frame_of(table).rename(columns=sequences.view(pd.Series).map(str))


def astray(counts):
    """Return the fraction of reads that are not where those of their sample's copy are."""
    first, second = np.split(counts.sort_index().to_numpy(), 2)
    return np.abs(first - second).sum() / counts.to_numpy().sum()


@pytest.mark.parametrize("length", [100, 125, 140])
def test_a_study_beside_a_shorter_copy_of_itself(otukernel, length):
    counts = merged(stools(), str, lambda text: text[:length])
    table, sequences = artifacts(counts)
    with pytest.warns(
        Warning, match=f"12 samples .'0-.* lost {150 - length} bases at the end"
    ):
        otus = otukernel.cluster_features_de_novo(sequences, table)
    assert astray(frame_of(otus.clustered_table)) == 0
    assert len(otus.assignments.view(pd.Series)) == counts.shape[1]
    (distances,) = otukernel.beta_string_kernel(table, sequences)
    matrix = distances.view(DistanceMatrix).data
    assert np.diagonal(matrix, 12).max() < 1e-6 < matrix[0, 1:12].min()
    expected = merged(stools(), *[lambda text: text[:length]] * 2)
    pd.testing.assert_frame_equal(harmonized(otukernel, counts), expected, check_like=True)


RUNS = {
    "later start": (stools, str, lambda text: text[10:], 140),
    "staggered": (stools, lambda text: text[:120], lambda text: text[30:], 90),
    "other strand": (stools, str, lambda text: reverse_complement(text[:100]), 100),
    "primer": (stools, str, lambda text: [each + text for each in PRIMERS], 150),
    "primer, one length": (stools, str, lambda text: (PRIMERS[0] + text)[:150], 131),
    "spacers": (stools, str, lambda text: [(each + text)[:150] for each in SPACERS], 143),
    "an adapter": (stools, str, lambda text: text + NEXTERA, 150),
    "poly-G": (stools, str, lambda text: text + "G" * 20 + "T" + "G" * 20, 150),
    "overlapping regions": (genes, V3V4, V4, 253),
    "whole genes": (genes, str, V4, 253),
    "mates": (genes, mates(200, 150), mates(170, 180), 330),
    "mates and merged": (genes, mates(170, 150), V3V4, 330),
    "mates and forward": (genes, mates(170, 150), lambda text: V3V4(text)[:200], 170),
    "one mate in the region": (genes, mates(130, 150), V4, 150),
    "ITS": (fungi, str, lambda text: text[:200], 200),
    "ITS, a base more": (fungi, lambda text: text[:-2], lambda text: text[1:], None),
    "two makers' adapters": (fungi, read_through(ION, 450), read_through(MGI, 450), None),
    "barcodes": (fungi, lambda x: "ACGAGTGCGT" + x, lambda x: "TCTCTATGCG" + x, None),
    "no Ns": (genes, butted(200, 150), butted(170, 180), 320),
    "no Ns, and Ns": (genes, butted(170, 180), mates(200, 150), 320),
    "no Ns, and merged": (genes, butted(200, 150), V3V4, 350),
    "no Ns and an overlap, and merged": (genes, butted(280, 220), V3V4, None),
    "no Ns, and forward": (genes, butted(170, 150), lambda text: V3V4(text)[:200], 170),
    "ragged": (stools, str, ragged(100, 150), 100),
    "ragged, beside a shorter run": (
        stools,
        lambda text: text[:103],
        ragged(90, 150),
        90,
    ),
    "both ragged": (stools, ragged(80, 130), ragged(110, 150), 80),
    "ragged, with a primer": (stools, str, lambda x: ragged(100, 160)(PRIMERS[0] + x), 81),
    "ragged at the start": (
        stools,
        str,
        lambda text: [each[::-1] for each in ragged(100, 150)(text[::-1])],
        100,
    ),
    "ragged ITS": (fungi, str, ragged(180, 300), 181),
    "ragged mates": (genes, mates(200, 150), ragged_mates, 251),
}


@pytest.mark.parametrize("name", RUNS)
def test_runs_are_compared_over_what_they_share(otukernel, name):
    study, *runs, length = RUNS[name]
    counts = merged(study(), *runs)
    found = harmonized(otukernel, counts)
    assert astray(counts) > 0.8
    assert astray(found) < 0.001
    assert found.sum(axis=1).equals(counts.sum(axis=1).sort_index())
    assert length is None or np.median(list(map(len, found))) == length


@pytest.mark.parametrize("length", [305, 345])
@pytest.mark.parametrize("adapter", [ION, NEXTERA])
def test_only_the_short_inserts_of_one_run_are_read_through(otukernel, adapter, length):
    counts = merged(fungi(), str, read_through(adapter, length))
    found = harmonized(otukernel, counts)
    assert astray(found) < 0.02 < 0.5 < astray(counts)
    genes = [text[:length] for text in fungi()]
    for text in found.sum().nlargest(20).index:
        assert any(each.startswith(text) and len(each) - len(text) <= 3 for each in genes)


def test_the_few_short_reads_of_a_ragged_run_join_their_organisms(otukernel):
    counts = merged(stools(), str, ragged(60, 140, whole=252))
    with pytest.warns(Warning, match="12 samples .'1-.* stop anywhere"):
        found = harmonized(otukernel, counts)
    assert set(found) == {text[:140] for text in stools()}
    assert astray(found) < 0.002 < 0.015 < astray(counts)


def test_ragged_blanks_shorten_no_sample(otukernel):
    blanks = resequenced(stools().iloc[:2].clip(upper=2), ragged(55, 140), "blank")
    counts = pd.concat([stools() * 8, blanks.loc[:, blanks.any()]]).fillna(0)
    with pytest.warns(Warning, match="2 samples .'blank-.* stop anywhere"):
        assert set(harmonized(otukernel, counts)) == set(stools())


def test_a_few_broken_reads_shorten_no_its(otukernel):
    whole = fungi()[fungi().sum().nlargest(20).index] + 500
    pieces = resequenced(whole.clip(upper=1), ragged(200, 240), 0)
    counts = pd.concat([resequenced(whole, str, 0), pieces], axis=1)
    with pytest.warns(Warning, match="stop anywhere"):
        assert set(harmonized(otukernel, counts)) == set(whole)


def test_relatives_that_part_after_a_conserved_stretch_show_no_adapter(otukernel):
    """These samples share little, and their reads begin with the end of 5.8S."""
    counts = merged(fungi(), str, str)
    pd.testing.assert_frame_equal(harmonized(otukernel, counts), counts, check_like=True)


def test_unrelated_samples_have_no_seam(otukernel):
    """Their reads agree up to where the conserved start of V4 ends."""
    first, second = stools().iloc[:6], stools().iloc[6:]
    ours = first.sum() > second.sum()
    counts = pd.concat([first * ours, second * ~ours])
    pd.testing.assert_frame_equal(harmonized(otukernel, counts), counts, check_like=True)


@pytest.mark.parametrize("aligned", [False, True])
def test_neighbors_of_runs_that_were_not_harmonized(otukernel, aligned):
    counts = merged(stools(), str, lambda text: text[:100])
    table = table_artifact(counts)
    # An alignment has columns that hold no base.
    texts = {text: f"--{text:-<160}" if aligned else text for text in counts}
    sequences = sequences_artifact(texts, aligned=aligned)
    expected = otukernel.cluster_features_de_novo(sequences, table)
    (neighbors,) = otukernel.find_neighbors_partitioned(sequences, num_partitions=2)
    with pytest.warns(Warning, match="found again"):
        otus = otukernel.cluster_neighbors(neighbors, table)
    assert astray(frame_of(otus.clustered_table)) == 0
    assert groups_of(otus.assignments) == groups_of(expected.assignments)


@pytest.mark.parametrize(
    "runs",
    [(region(341, 515), V3V4), (region(None, 515), V3V4), (V3V4, lambda x: V3V4(x)[:200])],
    ids=["V3", "V1-V3", "forward reads"],
)
def test_an_edge_beyond_the_long_indel_of_v3(otukernel, runs):
    """The second run is small, so that its samples differ in their commonest taxa."""
    first = resequenced(genes(), runs[0], 0)
    for samples in np.array_split(genes().index, 3):
        second = resequenced(genes().loc[samples], runs[1], 1)
        counts = pd.concat([first, second.loc[:, second.any()]]).fillna(0)
        pairs = [f"{run}-{id_}" for run in (0, 1) for id_ in samples]
        assert astray(harmonized(otukernel, counts).loc[pairs]) < 0.05


LONE = {
    "shorter": (stools, lambda text: text[:100]),
    "a base shorter": (stools, lambda text: text[:-1]),
    "at both ends": (stools, lambda text: text[15:135]),
    "with its primer": (stools, lambda text: (PRIMERS[0] + text)[:150]),
    "ragged": (stools, ragged(100, 150)),
    "ITS": (fungi, lambda text: text[3:-3]),
    "ITS, from further in": (fungi, lambda text: text[20:]),
}


@pytest.mark.parametrize("name", LONE)
def test_a_lone_sample_of_shorter_reads_meets_the_others_and_shortens_none(otukernel, name):
    study, run = LONE[name]
    first = study().index[0]
    lone = resequenced(study().loc[[first]], run, "lone")
    counts = pd.concat([study() * 8, lone.loc[:, lone.any()]]).fillna(0)
    with pytest.warns(Warning, match="1 samples .'lone-.* commonest feature that"):
        found = harmonized(otukernel, counts)
    pd.testing.assert_frame_equal(found.loc[study().index], study() * 8, check_like=True)
    assert astray(found.loc[[first, f"lone-{first}"]]) < 0.05


def test_a_lone_samples_own_variant_is_not_taken_for_another(otukernel, rng):
    lone = resequenced(stools().iloc[:1], lambda text: text[:100], "lone")
    lone[own := mutated(rng, lone.iloc[0].idxmax(), 1, False)] = 40.0
    counts = pd.concat([stools(), lone.loc[:, lone.any()]]).fillna(0)
    with pytest.warns(Warning, match="are shorter than the others"):
        assert set(harmonized(otukernel, counts)) == {*stools(), own}


def as_read(counts, run, name, rng):
    """Draw 1,000 reads of each sample, of which four in five have errors."""
    samples = {}
    for id_, row in counts.iterrows():
        texts = rng.choice(row.index, 1000, p=row / row.sum())
        reads = [run(mutated(rng, text, rng.poisson(1.6), False), rng) for text in texts]
        samples[f"{name}-{id_}"] = pd.Series(reads).value_counts()
    return pd.DataFrame(samples).T


def unchanged(text, rng):
    return text


def sometimes_trimmed(share):
    def run(text, rng):
        return text[: rng.integers(90, len(text))] if rng.random() < share else text

    return run


@pytest.mark.parametrize(
    ("study", "runs"),
    [
        (fungi, (unchanged, sometimes_trimmed(0.1))),
        (stools, (sometimes_trimmed(0.1), sometimes_trimmed(0.1))),
    ],
    ids=["one run", "both"],
)
def test_ragged_reads_that_were_not_denoised(otukernel, rng, study, runs):
    parts = (as_read(study()[:4], run, i, rng) for i, run in enumerate(runs))
    with pytest.warns(Warning, match="stop anywhere"):
        found = harmonized(otukernel, pd.concat(parts).fillna(0))
    reads = found.sum().groupby(found.columns.map(len)).sum()
    assert reads.iloc[-1] > 0.97 * reads.sum()


@pytest.mark.parametrize("side", [slice(1, None), slice(-1)], ids=["start", "end"])
def test_a_shift_of_one_base_in_reads_that_were_not_denoised(otukernel, rng, side):
    def cut(text):
        return text[side]

    first, second = (as_read(fungi(), unchanged, i, rng).fillna(0) for i in range(2))
    second = resequenced(second, cut, "b")
    # A read that lacks the base by an error links the runs.
    first.loc[first.index[0], link := second.sum().idxmax()] = 1
    counts = pd.concat([resequenced(first.fillna(0), str, "a"), second]).fillna(0)
    found = harmonized(otukernel, counts)
    assert set(found) == {*second, *map(cut, first.columns.drop(link))}


def test_a_lone_short_sample_that_was_not_denoised(otukernel, rng):
    lone = as_read(stools()[:1], lambda text, _: text[:100], "lone", rng)
    counts = pd.concat([as_read(stools()[:6], unchanged, 0, rng), lone]).fillna(0)
    with pytest.warns(Warning, match="are shorter than the others"):
        reads = harmonized(otukernel, counts).loc[lone.index[0]]
    assert reads[reads.index.map(len) == 150].sum() > 0.9 * reads.sum()


def test_spacers_in_a_single_run(otukernel):
    spaced = merged(stools(), lambda text: [each + PRIMERS[0] + text for each in SPACERS])
    assert harmonized(otukernel, spaced).shape == stools().shape


@pytest.mark.parametrize("copies_without", [1, 9])
def test_a_primer_that_is_on_some_of_each_samples_reads(otukernel, copies_without):
    def reads(text):
        primer = PRIMERS[zlib.crc32(text.encode()) % 2]
        return [(primer + text)[: len(text)], *[text] * copies_without]

    def otus(counts):
        table, sequences = artifacts(counts)
        return frame_of(otukernel.cluster_features_de_novo(sequences, table)[0])

    clean = otus(resequenced(stools(), str, 0))
    with pytest.warns(UserWarning, match=r"\d+ features lost a primer"):
        found = otus(resequenced(stools(), reads, 0))
    # Reads that lost the primer are shorter, which moves a few that are near the cutoff.
    assert found.shape[1] == pytest.approx(clean.shape[1], rel=0.05)


def test_fragments_that_start_at_one_place_show_no_primer(otukernel):
    counts = resequenced(stools(), lambda text: [*[text[:130]] * 20, text[20:]], 0)
    assert set(harmonized(otukernel, counts)) == set(counts)


def test_features_that_became_one_are_counted_once(otukernel, tmp_path):
    counts = merged(real("parkinsons"), str, lambda text: text[:100])
    donors = Metadata.load(str(data("parkinsons/metadata.tsv"))).to_dataframe()["donor"]
    labels = {"donor": donors[counts.index.str[2:]].to_numpy()}
    metadata = Metadata(pd.DataFrame(labels, counts.index.rename("id")))
    features, _ = otukernel.compare_features(*artifacts(counts), metadata, "donor")
    rows = features.view(pd.DataFrame)
    q_values = rows.groupby("tested-as")["q-value"].agg(["min", "max"])
    assert len(rows) == counts.shape[1] >= 2 * len(q_values)
    assert q_values["min"].equals(q_values["max"])
    folder = report_folder(otukernel.summarize_features(features)[0], tmp_path)
    counted = f"{(q_values['min'] <= 0.05).sum()} of {len(q_values)} features differ"
    assert counted in (folder / "index.html").read_text()


def test_runs_with_no_organism_in_common(otukernel):
    human = resequenced(real("moving-pictures"), lambda text: text[:100], "b")
    others = human.loc[
        :, human.any() & ~human.columns.isin([text[:100] for text in stools()])
    ]
    found = harmonized(otukernel, pd.concat([stools(), others]).fillna(0))
    assert set(found) == {text[:100] for text in stools()} | set(others)


def test_aligned_runs(otukernel):
    counts = merged(stools(), str, lambda text: text[:100].ljust(150, "-"))
    table = table_artifact(counts)
    sequences = sequences_artifact({text: text for text in counts}, aligned=True)
    otus = otukernel.cluster_features_de_novo(sequences, table)
    assert astray(frame_of(otus.clustered_table)) == 0


@pytest.mark.parametrize("runs", [(V1V2, V4), (V1V2, V4, str)])
def test_regions_that_do_not_overlap_are_refused(otukernel, runs):
    table, sequences = artifacts(merged(genes(), *runs))
    with pytest.raises(InputError, match=r"^Fit .* cluster-features-fit.*'0-.*share no"):
        otukernel.beta_string_kernel(table, sequences)


def test_regions_that_do_not_overlap_meet_on_a_reference(otukernel):
    table, sequences = artifacts(merged(genes(), V1V2, V4))
    reference = sequences_artifact({f"g{i}": text for i, text in enumerate(genes())})
    otus = otukernel.cluster_features_de_novo(
        reference, table_for(reference.view(pd.Series).index)
    )
    fit = otukernel.cluster_features_fit(
        sequences, table, reference, otus.assignments, "closed"
    )
    assert astray(frame_of(fit.clustered_table)) < 0.25


def habitats(rng, *families):
    """Give each habitat three samples, of ten variants of each of its organisms."""
    parts = []
    for number, organisms in enumerate(families):
        texts = sorted({mutated(rng, x, 2, False) for x in organisms for _ in range(10)})
        ids = [f"{number}-{i}" for i in range(3)]
        parts.append(pd.DataFrame(rng.integers(100, 900, (3, len(texts))), ids, texts))
    return pd.concat(parts).fillna(0)


@pytest.mark.parametrize("step", [1, -1], ids=["start", "end"])
def test_distant_taxa_that_share_no_word_are_of_one_region(otukernel, rng, recwarn, step):
    """Every eighth base differs beside one primer, and all beyond that."""
    ours = random_dna(rng, 120)
    theirs = "".join(
        mutated(rng, ours[i], 1, False) + ours[i + 1 : i + 8] for i in range(0, 40, 8)
    )
    counts = habitats(rng, [ours[::step]], [(theirs + random_dna(rng, 80))[::step]])
    pd.testing.assert_frame_equal(harmonized(otukernel, counts), counts, check_like=True)
    assert not [each for each in recwarn if "stretch" in str(each.message)]


def test_a_marker_with_no_conserved_stretch_is_not_refused(otukernel, rng):
    counts = habitats(rng, *([random_dna(rng, 200) for _ in range(3)] for _ in range(2)))
    pd.testing.assert_frame_equal(harmonized(otukernel, counts), counts, check_like=True)


@pytest.mark.parametrize("share", [0.05, 0.001])
def test_a_hosts_reads_are_no_other_region_but_cross_talk_hides_none(otukernel, share):
    bacteria = stools().div(stools().sum(axis=1), axis=0)
    host = pd.DataFrame(1 / 20, bacteria.index[:4], fungi().sum().nlargest(20).index)
    bacteria.iloc[:4] *= share
    counts = (bacteria.join(host).fillna(0) * 100_000).round()
    if share < 0.01:
        with pytest.raises(InputError, match="share no stretch"):
            harmonized(otukernel, counts)
    else:
        assert set(harmonized(otukernel, counts)) == set(counts)


@pytest.mark.parametrize(("length", "samples"), [(290, 20), (300, 10)])
def test_its_that_was_trimmed_to_one_length_is_one_run(otukernel, length, samples):
    """The longer amplicons then stop anywhere in the gene, and the shorter pass them."""
    counts = real("fungi-its", samples)
    counts = counts.where(counts.rank(axis=1, method="first", ascending=False) <= 10, 0)
    counts = resequenced(counts.loc[:, counts.any()], lambda text: text[:length], 0)
    pd.testing.assert_frame_equal(harmonized(otukernel, counts), counts, check_like=True)


def test_failed_samples_set_no_window_even_if_they_are_most(otukernel):
    good = stools().iloc[:4]
    pieces = {text[:80] for text in good.sum().nlargest(10).index}
    failed = pd.DataFrame(1, [f"failed-{i}" for i in range(6)], sorted(pieces))
    with pytest.warns(Warning, match="6 samples .'failed.* are shorter than the others"):
        found = harmonized(otukernel, pd.concat([good, failed]).fillna(0))
    pd.testing.assert_frame_equal(found.loc[good.index], good, check_like=True)


def test_a_cut_that_keeps_one_mate_is_not_said_to_lie_between_two(otukernel):
    study, *runs, _ = RUNS["no Ns, and forward"]
    with pytest.warns(Warning, match=r"lost [\d to]+ bases at the end\."):
        harmonized(otukernel, merged(study(), *runs))


def test_two_markers_in_every_sample_are_left_alone(otukernel):
    counts = merged(genes(), lambda text: [V1V2(text), V4(text)])
    pd.testing.assert_frame_equal(harmonized(otukernel, counts), counts, check_like=True)


def test_a_ragged_marker_shortens_no_other(otukernel):
    bacteria, moulds = resequenced(stools()[:6], ragged(100, 150), 0), fungi()
    both = bacteria.join(moulds.set_axis(bacteria.index))
    alone = set(harmonized(otukernel, bacteria)) | set(harmonized(otukernel, moulds))
    assert set(harmonized(otukernel, both)) == alone


def test_blanks_failures_and_fragments_set_no_window(otukernel, rng):
    clean, moulds = stools(), list(fungi())
    odd = {
        "off-target": {random_dna(rng, 150): 900 for _ in range(10)},
        "blank 1": dict.fromkeys(moulds[:7], 500),
        "blank 2": dict.fromkeys(moulds[7:14], 500),
        "failed": {text[:60]: 200 for text in clean.columns[:40]},
        "shallow 1": {text[:80]: 2 for text in clean.columns[:20]},
        "shallow 2": {text[:80]: 2 for text in clean.columns[:20]},
    }
    counts = pd.concat([clean, pd.DataFrame(odd).T]).fillna(0)
    counts[clean.columns[0][:90]] = [50.0] * len(clean) + [0.0] * len(odd)
    with pytest.warns(Warning, match="3 samples .'failed.* 3 samples, perhaps blanks"):
        found = harmonized(otukernel, counts)
    assert set(found) == {text for text in counts if len(text) not in (60, 80)}


def core_inputs(name):
    table = biom.load_table(str(data(f"{name}/table.biom")))
    ids = (as_ids(table.ids(axis)) for axis in ("sample", "observation"))
    sequences = as_sequences(read_records(data(f"{name}/rep-seqs.fasta.gz")))
    return Counts(*ids, table.matrix_data.T.tocsr()), sequences


@pytest.mark.parametrize(
    "name",
    [
        *("colitis", "fatigue", "fungi-its", "mackerel", "mouse-age", "mouse-reads"),
        *("moving-pictures", "pacbio", "parkinsons", "ravel", "soils", "tumour", "twins"),
        "udca",
    ],
)
def test_a_clean_study_is_untouched(name):
    table, sequences = core_inputs(name)
    footing = on_one_footing(table, sequences)
    assert (footing.table, footing.record, footing.sentence) == (table, {}, "")


def test_seaweed_is_two_runs_of_which_one_kept_its_primer():
    table, sequences = core_inputs("seaweed")
    texts = dict(zip(sequences.ids, sequences.texts(), strict=True))
    primed = np.array([b"GCCGCGGTAA" in texts[id_][:25] for id_ in table.feature_ids])
    with_primer = table.matrix @ primed > table.sample_totals / 100
    cuts = on_one_footing(table, sequences).record["cuts"]
    assert {(cut["start"], cut["end"]): set(cut["samples"]) for cut in cuts} == {
        (24, 0): set(table.sample_ids[with_primer]),
        (0, 24): set(table.sample_ids[~with_primer]),
    }


@pytest.mark.parametrize("letter", "GA")
def test_tails_make_no_reads_alike(otukernel, rng, letter):
    records = {id_: random_dna(rng, 90) + letter * 60 for id_ in "ab"}
    records["c"] = reverse_complement(random_dna(rng, 90) + letter * 60)
    records["d"] = reverse_complement(random_dna(rng, 90) + letter * 60)
    with pytest.warns(Warning, match="4 of 4 sequences lost a tail"):
        (similarity,) = otukernel.string_kernel(sequences_artifact(records))
    assert np.allclose(similarity.view(pd.DataFrame), np.eye(4))


def test_a_close_pair_of_off_target_reads_on_opposite_strands(otukernel, rng):
    records = read_records(data("fatigue/rep-seqs.fasta.gz"))
    strangers = {f"off{i}": random_dna(rng, 150) for i in range(200)}
    clean = records | strangers | {"x": mutated(rng, strangers["off77"], 2)}
    turned = half_reversed(records) | strangers | {"x": reverse_complement(clean["x"])}
    expected, found = (
        groups_of(
            otukernel.cluster_features_de_novo(
                sequences_artifact(each), table_for(each)
            ).assignments
        )
        for each in (clean, turned)
    )
    assert found == expected >= {frozenset(["x", "off77"])}


def test_an_unrelated_pair_moves_no_other_feature(otukernel, rng):
    def otus(records):
        inputs = sequences_artifact(records), table_for(records)
        return groups_of(otukernel.cluster_features_de_novo(*inputs).assignments)

    records, text = read_records(data("udca/rep-seqs.fasta.gz")), random_dna(rng, 150)
    pair = {"0": text, "8": mutated(rng, text, 1)}
    assert otus(records | pair) == otus(records) | {frozenset(pair)}


def test_noisy_long_reads_are_told_why_each_is_alone(otukernel, rng, tmp_path):
    parents = [random_dna(rng, 600) for _ in range(3)]
    records = {f"r{i}": mutated(rng, parents[i % 3], 30) for i in range(90)}
    inputs = sequences_artifact(records), table_for(records, [1] * 90)
    reason = r"90 of 90 features are alone.*typically 0\.0[89].*nanopore"
    with pytest.warns(Warning, match=reason):
        stats = otukernel.cluster_features_de_novo(*inputs).stats
    folder = report_folder(otukernel.summarize_clustering(stats).visualization, tmp_path)
    assert re.search(reason, (folder / "index.html").read_text())


@pytest.mark.parametrize("total", [1, 100])
@pytest.mark.parametrize("transform", ["clr", "log1p"])
def test_proportions_take_no_pseudocount(otukernel, transform, total):
    inputs = artifacts(stools().div(stools().sum(axis=1), axis=0) * total)
    with pytest.raises(InputError, match=f"^Give read counts.*more than {total}"):
        otukernel.beta_string_kernel(*inputs, transform=transform, sampling_depth=0)


def test_a_comma_in_a_sample_id_is_refused_at_once(otukernel):
    counts = stools().rename(index={stools().index[3]: "gut, day 1"})
    with pytest.raises(InputError, match=r"^Rename the samples.*'gut, day 1'"):
        otukernel.beta_string_kernel(*artifacts(counts))


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.usefixtures("capfd")
def test_the_manuals_page_runs(tmp_path, monkeypatch):
    inputs = artifacts(merged(stools(), str, lambda text: text[:100]))
    for name, artifact in zip(("merged-table", "merged-seqs"), inputs, strict=True):
        artifact.save(str(tmp_path / name))
    genes = gzip.decompress(
        (ROOT / "q2_otukernel/example/reference-seqs.fasta.gz").read_bytes()
    )
    (tmp_path / "reference.fasta").write_bytes(genes)
    monkeypatch.chdir(tmp_path)
    # q2cli keeps its list of actions here: a fresh one, that no other framework writes.
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    page = (ROOT / "docs" / "merging.md").read_text().replace("\\\n", "")
    # q2-feature-table, which merges the runs, is no requirement of ours.
    for command in re.findall("^qiime ((?:otukernel|tools) .*)", page, re.M):
        assert not qiime.main(shlex.split(command), standalone_mode=False)
    for name in ("table.qza", "otus/clustered_table.qza", "closed/clustered_table.qza"):
        assert astray(frame_of(Artifact.load(name))) == 0
    folder = report_folder(Visualization.load("otus.qzv"), tmp_path / "report")
    cuts = pd.read_csv(folder / "clustering-cuts.tsv", sep="\t", index_col=0)
    assert cuts["end"].to_dict() == {f"0-{id_}": 50 for id_ in stools().index}
