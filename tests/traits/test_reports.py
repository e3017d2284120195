import numpy as np
import pandas as pd
import pytest
from qiime2 import Metadata

from q2_otukernel.core.errors import InputError
from tests.support import data, import_text, report_folder, study


def page(visualization, folder):
    return (report_folder(visualization, folder) / "index.html").read_text()


def test_a_models_report_names_the_clade_that_matters(otukernel, toy, model, tmp_path):
    rows = "".join(
        f"{id_}\tk__B; g__Clade{id_[1]}; s__\n" for id_ in list(toy.records)[:20]
    )
    taxonomy = import_text("FeatureData[Taxonomy]", "Feature ID\tTaxon\n" + rows)
    text = page(otukernel.summarize_trait_model(model, taxonomy)[0], tmp_path)
    assert "Yes: features with similar sequences" in text
    assert "guessing the mean is off by" in text
    clades = pd.read_csv(tmp_path / "trait-clades.tsv", sep="\t")
    assert clades["Taxon"][0] == "k__B; g__Clade0"
    assert clades["lower"][0] > max(0.3, 2 * clades["upper"][1])
    assert len(pd.read_csv(tmp_path / "trait-search.tsv", sep="\t")) == 5


@pytest.mark.filterwarnings("ignore:.*other strand")
def test_clades_that_say_the_same_each_have_their_part(otukernel, tmp_path):
    metadata = Metadata.load(str(data("parkinsons/metadata.tsv")))
    (model,) = otukernel.fit_trait_model(
        *study("parkinsons"), metadata, "donor", "mouse_id"
    )
    assert "compare-features" in page(otukernel.summarize_trait_model(model)[0], tmp_path)
    clades = pd.read_csv(tmp_path / "trait-clades.tsv", sep="\t")
    assert (clades["lower"][:8] > 0).all()


def test_opposite_effects_of_relatives_do_not_follow_phylogeny(
    otukernel, toy, rng, tmp_path
):
    shares = toy.frame.div(toy.frame.sum(axis=1), axis=0).to_numpy()
    signal = shares @ np.tile([1, -1, 1, -1, 0], 6)
    y = signal / signal.std() + rng.normal(0, 0.2, 60)
    (model,) = otukernel.fit_trait_model(*toy.inputs(y=y), "y", search="none", k=8)
    assert "No: the trait" in page(otukernel.summarize_trait_model(model)[0], tmp_path)


def test_names_stay_text_in_a_report_of_classes(otukernel, toy, tmp_path):
    names = {"low": "<script>alert(1)</script>", "mid": '=1+"$x^"', "top": "_t"}
    inputs = toy.inputs(**{"<b>$_$": [names[level] for level in toy.level]})
    results = otukernel.cross_validate_traits(
        *inputs, "<b>$_$", folds=3, search="none", kernel="identity"
    )
    text = page(results.visualization, tmp_path)
    assert "<script>" not in text
    assert "<b>" not in text
    assert "&lt;script&gt;" in text
    assert "AUC" in text
    assert "Not tested" in text
    assert "with the identity kernel, the relative transform and the linear sample" in text
    download = pd.read_csv(tmp_path / "trait-predictions.tsv", sep="\t")
    assert "'" + names["mid"] in set(download["observed"]) & set(download.columns)


def test_noise_is_reported_as_noise(otukernel, toy, rng, tmp_path):
    y = [np.nan, *rng.normal(size=59)]
    with pytest.warns(UserWarning, match="left out"):
        results = otukernel.cross_validate_traits(*toy.inputs(y=y), "y", folds=5)
    text = page(results.visualization, tmp_path)
    for words in ("not clearly better than", "Not shown", "empty value: 1", "a blend of"):
        assert words in text
    (new,) = otukernel.predict_traits(
        otukernel.fit_trait_model(*toy.inputs(), "y")[0], toy.table, toy.sequences
    )
    with pytest.raises(InputError, match="one run of cross-validate-traits"):
        otukernel._summarize_trait_validation(new, results.scores)
