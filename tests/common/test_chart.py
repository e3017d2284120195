from xml.etree import ElementTree

import numpy as np
import pytest

from q2_otukernel.common.axes import linear_axis, log_axis, named_axis, share_axis
from q2_otukernel.common.chart import Chart, Legend, Panel
from q2_otukernel.common.marks import SHAPES, Style, shortened

HOSTILE = '"><script>alert(1)</script>&\x0b{}'


def elements(chart, tag):
    return ElementTree.fromstring(chart.svg()).findall(f".//{{*}}{tag}")


def test_ticks_are_round_and_say_where_they_are(rng):
    for _ in range(200):
        values = rng.normal(rng.choice([0, 1000]), 1, 5) * 10.0 ** rng.integers(-5, 6)
        for axis in (linear_axis("", values), log_axis("", abs(values))):
            assert 2 <= len(axis.ticks) <= 12
            for place, text in axis.ticks.items():
                written = float(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))
                assert written == pytest.approx(place)
                assert -1e-6 <= axis.fractions(place) <= 1 + 1e-6


def test_equal_values_and_zero_shares_have_a_place():
    assert linear_axis("", [3, 3]).fractions(3) == 0.5
    shares = np.array([0, 1e-4, 1e-3, 1e-2])
    steps = np.diff(share_axis("", shares).fractions(shares))
    np.testing.assert_allclose(steps, steps[0])
    assert 0 < share_axis("", np.zeros(3)).fractions(0) < 1


def test_marks_lie_where_their_values_are():
    panel = Panel(linear_axis("", [0, 10], margin=0), named_axis("", "ab"), 100, 110)
    panel.points([2.5, 10], [0, 1], Style(), ["first", "second"])
    panel.boxes(5, 0, 1, 1, Style())
    points = [
        (x.get("cx"), x.get("cy"), x[0].text) for x in elements(Chart([panel]), "circle")
    ]
    assert points == [("25.0", "30.0", "first"), ("100.0", "80.0", "second")]
    box = elements(Chart([panel]), "rect")[-1].attrib
    assert box == {"x": "10.0", "y": "30.0", "width": "40.0", "height": "50.0"}


def test_unnamed_points_that_coincide_are_drawn_once():
    axis = linear_axis("", [0, 1])
    panel = Panel(axis, axis)
    panel.points(np.arange(10_000) % 2, 0, Style())
    assert len(elements(Chart([panel]), "circle")) == 2


def test_users_text_stays_text():
    panel = Panel(linear_axis(HOSTILE, [0, 1]), named_axis(HOSTILE, [HOSTILE]), title="<b>")
    for shape in SHAPES:
        panel.points(0, 0, Style(shape=shape), [HOSTILE])
    panel.note(0, 0, HOSTILE)
    chart = Chart([panel], [Legend(HOSTILE, {HOSTILE: Style()})])
    texts = [each.text for tag in ("text", "title") for each in elements(chart, tag)]
    assert texts.count(HOSTILE.replace("\x0b", " ")) == 6 + len(SHAPES)
    assert not elements(chart, "script")


def test_a_shortened_name_keeps_both_ends():
    assert (
        shortened("Lachnospiraceae bacterium (4b5eeb30)", 24) == "Lachnospirac… (4b5eeb30)"
    )
