"""Against the programs themselves, where they are installed."""

import numpy as np
import pandas as pd
import pytest

from q2_otukernel.common.example_data import import_file
from tests.clustering.support import (
    ASSIGNMENT,
    exported,
    families,
    final,
    frame_of,
    groups_of,
    imported_pairs,
    listed,
    run_peer,
    scattered,
    sop,
    sop_text,
    table_for,
)
from tests.support import data, import_text, read_records, sequences_artifact

TABLE = "FeatureTable[Frequency]"
RECORDS = families(np.random.default_rng(0))


def write_fasta(path, records, header="{}"):
    path.write_text(
        "".join(f">{header.format(i)}\n{text}\n" for i, text in records.items())
    )


def mothur(folder, command):
    return run_peer(folder, "mothur", f"#{command}")


def their_pairs(path):
    return listed(import_file("OTUNeighbors", path, "MothurColumnDistanceFormat"))


@pytest.mark.parametrize("gap_rule", ["onegap", "eachgap", "nogaps"])
def test_dist_seqs(otukernel, tmp_path, gap_rule):
    records = dict(list(read_records(data("mouse-reads/aligned.fasta.gz")).items())[::100])
    sequences = sequences_artifact(records, aligned=True)
    (tmp_path / "a.fasta").write_text(exported(sequences, "MothurAlignmentFormat"))
    mothur(
        tmp_path, f"dist.seqs(fasta=a.fasta, calc={gap_rule}, cutoff=0.15, processors=1)"
    )
    (ours,) = otukernel.find_neighbors(
        sequences, cutoff=0.15, gap_rule=gap_rule, min_coverage=0.0
    )
    assert listed(ours) == pytest.approx(their_pairs(tmp_path / "a.dist"), abs=1e-6)


@pytest.mark.parametrize("gap_rule", ["onegap", "eachgap", "nogaps"])
def test_pairwise_seqs(otukernel, tmp_path, gap_rule):
    records = {id_: text[int(id_[-1]) :][:190] for id_, text in RECORDS.items()}
    write_fasta(tmp_path / "a.fasta", records)
    mothur(
        tmp_path, f"pairwise.seqs(fasta=a.fasta, calc={gap_rule}, cutoff=0.1, processors=1)"
    )
    options = {"cutoff": 0.1, "gap_rule": gap_rule, "aligner": "needleman"}
    (ours,) = otukernel.find_neighbors(sequences_artifact(records), **options)
    assert listed(ours) == pytest.approx(their_pairs(tmp_path / "a.dist"), abs=1e-6)


@pytest.mark.parametrize("method", ["nearest", "furthest", "average"])
def test_linkage(otukernel, tmp_path, rng, method):
    distances, ids = scattered(rng, 25, 0.1), [f"s{i}" for i in range(25)]
    neighbors = imported_pairs(
        [(ids[i], ids[j], distances[i, j]) for i in range(25) for j in range(i)]
    )
    table = table_for(ids)
    (tmp_path / "a.dist").write_text(exported(neighbors, "MothurPhylipDistanceFormat"))
    (tmp_path / "a.count_table").write_text(exported(table, "MothurCountTableFormat"))
    mothur(
        tmp_path,
        f"cluster(phylip=a.dist, count=a.count_table, method={method}, cutoff=0.2)",
    )
    rows = next(tmp_path.glob("a.*n.list")).read_text().splitlines()
    (row,) = (row for row in rows if row.startswith("0.02"))
    ours = otukernel.cluster_neighbors(neighbors, table, method=method, cutoff=0.02)
    assert groups_of(ours.assignments) == groups_of(
        import_text(ASSIGNMENT, row, "MothurListFormat")
    )


@pytest.mark.parametrize(
    "counts", ["MothurCountTableFormat", "MothurCompressedCountTableFormat"]
)
def test_mothur_reads_our_exports(otukernel, tmp_path, counts):
    sequences, table = sequences_artifact(RECORDS), table_for(RECORDS)
    ours = otukernel.cluster_features_de_novo(sequences, table)
    for name, artifact, format_ in (
        ("a.list", ours.assignments, "MothurListFormat"),
        ("a.count_table", table, counts),
        (
            "a.dist",
            otukernel.find_neighbors(sequences).neighbors,
            "MothurColumnDistanceFormat",
        ),
        ("ours.shared", ours.clustered_table, "MothurSharedFormat"),
    ):
        (tmp_path / name).write_text(exported(artifact, format_))
    mothur(
        tmp_path,
        "sens.spec(list=a.list, column=a.dist, count=a.count_table);"
        "make.shared(list=a.list, count=a.count_table); count.groups(shared=ours.shared)",
    )
    cells = ["tp", "tn", "fp", "fn"]
    scored = pd.read_csv(tmp_path / "a.sensspec", sep="\t", index_col=False).iloc[0]
    assert list(scored[cells]) == list(final(ours.stats)[cells])
    shared = frame_of(import_file(TABLE, tmp_path / "a.shared", "MothurSharedFormat"))
    assert shared.equals(frame_of(ours.clustered_table))
    totals = pd.read_csv(tmp_path / "ours.count.summary", sep="\t", header=None)
    assert list(totals[1]) == list(shared.sum(axis=1))


def test_mothurs_tables_agree_with_its_list():
    counts = frame_of(sop("count_table", TABLE, "MothurCountTableFormat"))
    otus = sop("opti_mcc.list", ASSIGNMENT, "MothurListFormat").view(pd.Series)
    shared = frame_of(sop("opti_mcc.shared", TABLE, "MothurSharedFormat"))
    assert counts.T.groupby(otus).sum().T.equals(shared)


def test_classify_otu(otukernel, tmp_path):
    for name in ("opti_mcc.list", "count_table", "taxonomy"):
        (tmp_path / f"a.{name}").write_text(sop_text(name))
    mothur(
        tmp_path,
        "classify.otu(list=a.opti_mcc.list, count=a.count_table, taxonomy=a.taxonomy)",
    )
    kind = "FeatureData[Taxonomy]"
    theirs = import_file(
        kind, next(tmp_path.glob("*.cons.taxonomy")), "LenientTaxonomyFormat"
    )
    (ours,) = otukernel.consensus_taxonomy(
        sop("opti_mcc.list", ASSIGNMENT, "MothurListFormat"),
        sop("taxonomy", kind, "LenientTaxonomyFormat"),
        sop("count_table", TABLE, "MothurCountTableFormat"),
    )
    # mothur takes these placeholders for names.
    named = theirs.view(pd.Series).str.replace(r"(;[^;]*incertae_sedis)+$", "", regex=True)
    assert ours.view(pd.Series).to_dict() == named.to_dict()


@pytest.mark.parametrize(
    ("format_", "header", "command"),
    [
        (
            "UCClustersFormat",
            "{};size=2",
            "vsearch --cluster_size a.fasta --id 0.97 --uc out",
        ),
        ("UCClustersFormat", "{};size=2", "swarm -z -d 4 -u out a.fasta"),
        ("SwarmClustersFormat", "{}_2", "swarm -d 4 -o out a.fasta"),
        ("SumaclustClustersFormat", "{}", "sumaclust -t 0.97 -O out a.fasta"),
        ("SumaclustClustersFormat", "{}", "sumaclust -t 0.97 -F out a.fasta"),
    ],
)
def test_peers_otus_can_be_scored(otukernel, tmp_path, format_, header, command):
    records = {id_: text for text, id_ in {t: i for i, t in RECORDS.items()}.items()}
    write_fasta(tmp_path / "a.fasta", records, header)
    run_peer(tmp_path, *command.split())
    otus = import_file(ASSIGNMENT, tmp_path / "out", format_)
    assert len(otus.view(pd.Series)) == len(records)
    (neighbors,) = otukernel.find_neighbors(sequences_artifact(records))
    assert final(otukernel.evaluate_clustering(otus, neighbors, 0.03).stats)["mcc"] > 0.5
