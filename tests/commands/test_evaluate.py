import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrobot.collectors.errors import InputError
from corrobot.commands.demo import DATA
from corrobot.detector import Model
from corrobot.detector.evaluation import adaptive
from corrobot.detector.evaluation.labels import read_labels
from corrobot.detector.evaluation.outcomes import trace, upper_bound
from corrobot.detector.evaluation.trials import Ground
from tests.detector.drives import drive

EVALUATE = ("evaluate", "--model", "husky.model")


def test_the_labs_labels_are_found_and_the_export_redoes_the_figures(corrobot):
    code, out, _ = corrobot(*EVALUATE, DATA / "attacked", "--json", "--out", "figures")
    result = json.loads(out)
    (row,) = result["attacks"]
    assert (
        code == 0
        and row["kind"] == "false_obstacle"
        and row["alerts"]["caught"] == row["alerts"]["named"] == 1
    )
    assert result["false_alerts"] == [] and result == json.loads(Path("figures/results.json").read_text())
    splits = json.loads(Path("figures/splits.json").read_text())
    windows = np.load(Path("figures", splits["test"][0]["file"]))
    assert np.sum((windows["truth"] == 1) & (windows["score"] >= 1)) == row["windows"]["true_alarms"] > 50
    assert splits["held_out_for_thresholds"]
    assert all(
        Path("figures", name).read_bytes().startswith(b"\x89PNG") for name in ("caught.png", "encodings.png")
    )
    assert "is not empty" in corrobot(*EVALUATE, DATA / "attacked", "--out", "figures")[2]


def test_drills_make_a_table_and_weak_ones_are_missed(corrobot):
    _, out, _ = corrobot(
        *EVALUATE, DATA / "clean", "--drill=false_returns", "--strength=1", "--strength=0.02"
    )
    assert [line.split()[:4] for line in out.splitlines()[1:3]] == [
        ["false_returns", "0.02", "1", "0%"],
        ["false_returns", "1", "1", "100%"],
    ]
    assert "False alerts: 0 in" in out and "95% bound" in out


@pytest.mark.parametrize(("count", "exact"), [(0, 2.996), (1, 4.744), (10, 16.96)])
def test_the_upper_bound_is_poissons(count, exact):
    assert upper_bound(count, 2.0) == pytest.approx(exact / 2, rel=0.01)


@pytest.mark.parametrize(
    ("options", "caught"),
    [(["--modalities=motion"], 0), (["--modalities=network"], 1), (["--scoring=scalar"], 1)],
)
def test_modalities_and_scoring(corrobot, options, caught):
    assert (
        json.loads(corrobot(*EVALUATE, DATA / "attacked", "--json", *options)[1])["all"]["caught"] == caught
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_own_labels(corrobot, encoding):
    (attack,) = json.loads((DATA / "attacked/labels.json").read_text())["attacks"]
    start, end = (datetime.fromtimestamp(attack[key], UTC).isoformat() for key in ("start", "end"))
    Path("own.json").write_text(
        json.dumps({"attacks": [{"kind": "mine\x1b[2J", "start": start, "end": end}]}), encoding
    )
    out = corrobot(*EVALUATE, DATA / "attacked", "--labels", "own.json")[1]
    assert out.splitlines()[1].split()[:4] == ["mine\\x1b[2J", "1", "1", "100%"]


def test_labels_for_another_time_are_refused(corrobot):
    Path("own.json").write_text('{"attacks": [{"kind": "x", "start": 12, "end": 22}]}')
    code, _, err = corrobot(*EVALUATE, DATA / "attacked", "--labels", "own.json")
    assert code == 1 and "outside the inputs" in err


_VALUES = st.recursive(
    st.none() | st.floats() | st.text(max_size=5), lambda inner: st.lists(inner, max_size=2)
)


@given(st.fixed_dictionaries({"kind": st.just("x"), "start": st.floats() | _VALUES, "end": st.floats()}))
def test_labels_are_read_or_refused(tmp_path_factory, label):
    path = tmp_path_factory.getbasetemp() / "labels.json"
    path.write_text(json.dumps({"attacks": [label]}))
    with suppress(InputError):
        (attack,) = read_labels(path)
        assert 0 <= attack.start <= attack.end


def test_the_search_finds_where_attacks_begin_to_pass(demo_model, monkeypatch):
    model, records = Model.load(demo_model), drive(2, 33)
    wanted = ("sudden obstacle", "sliding obstacle", "ramped odometry drift")
    monkeypatch.setattr(
        adaptive, "FAMILIES", [family for family in adaptive.FAMILIES if family.name in wanted]
    )
    sudden, sliding, ramp = adaptive.black_box(model, Ground.of(lambda: records, model), 0)
    assert 0.1 < sudden.harm < 0.4 < sliding.harm and ramp.harm is None
    stretched = list(adaptive.white_box(model, trace(model, records), 0))
    assert all(0.99 * one.plain <= one.pgd < 1.5 * one.plain for one in stretched)
    assert any(one.pgd > one.plain for one in stretched)
