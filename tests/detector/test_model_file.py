import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from corrobot.collectors.errors import InputError
from corrobot.detector import Model
from corrobot.detector.cues.catalogue import CUES, FEATURES, INDEX, MODALITY_OF
from corrobot.detector.findings import Pattern
from corrobot.detector.learning.autoencoder import restore
from corrobot.detector.migration import in_todays_units, with_all_features
from corrobot.detector.scoring import build_network
from tests.detector.drives import alerts, drive, model

VERSION_1 = Path(__file__).with_name("format-1.model")


def test_a_format_1_file_opens_whole_and_works():
    stored = Model.load(VERSION_1)
    assert stored.digest == hashlib.sha256(VERSION_1.read_bytes()).hexdigest()
    assert stored.describe()["format"] == 1 and stored.card.floors["stayed"] == 0.22
    assert stored.card.modalities == ("lidar", "motion", "network")
    assert stored.card.profile.network.topics["/cmd_vel"].publishers == ("10.77.0.2",)
    assert alerts(drive(), stored) == []
    assert alerts(drive(2, 30, "frozen_scan"), stored)[0].pattern is Pattern.FROZEN_SENSOR


@pytest.mark.parametrize(("architecture", "steps"), [("compact", 1), ("compact", 3), ("graph", 2)])
def test_weights_from_before_a_cue_existed_give_the_same_outputs(architecture, steps):
    random = np.random.default_rng(0)
    had = ~np.isin(FEATURES, ["grown", "reversed"])
    full, old = {}, {}
    for name, values in restore(architecture, steps).state_dict().items():
        full[name] = old[name] = random.normal(size=values.shape).astype(np.float32)
        if name.startswith("output"):
            old[name] = full[name][np.tile(had[: len(CUES)], 2)]
        elif name.startswith("encoders") and name.endswith(("weight", "weight_ih_l0")):
            own = had[name.split(".")[1] == MODALITY_OF]
            old[name] = np.delete(
                full[name], np.flatnonzero(~np.tile(own, steps if architecture == "compact" else 1)), 1
            )
    migrated = with_all_features(old, np.array(FEATURES)[had].tolist(), steps)
    before, after = (build_network(architecture, steps, weights) for weights in (full, migrated))
    history = random.normal(size=(steps, before.width)).astype(np.float32)
    outputs = after(history)
    history[:, np.flatnonzero(~had)] = 0
    assert outputs == pytest.approx(before(history) * np.tile(had[: len(CUES)], 2), abs=1e-3)


def test_weights_in_other_units_expect_the_same_seconds():
    index, trained = INDEX["stopped"], model()
    weights = trained.weights | {"output.bias": trained.weights["output.bias"] + 1}
    history = np.zeros((2, 1, len(FEATURES)), np.float32)
    history[:, 0, index] = 6 / 12, 6 / CUES[index].resolution
    before = build_network("compact", 1, weights)(history[0])[index :: len(CUES)]
    after = build_network("compact", 1, in_todays_units(weights, {"stopped": 12.0}, 1))(history[1])
    assert after[index :: len(CUES)] * CUES[index].resolution == pytest.approx(before * 12, rel=1e-4)


@pytest.mark.parametrize("format", [2, 3, 4])
def test_a_later_file_opens_whole_and_works(format):
    path = VERSION_1.with_name(f"format-{format}.model")
    stored = Model.load(path)
    assert stored.digest == hashlib.sha256(path.read_bytes()).hexdigest()
    assert stored.describe()["format"] == format and stored.card.floors["stayed"] < 0.2
    assert (stored.card.floors["lone"] == CUES[INDEX["lone"]].resolution) == (format == 2)
    assert (stored.card.floors["turn_steady"] == CUES[INDEX["turn_lasting"]].resolution) == (format < 4)
    assert (stored.card.profile.scanners[0].calibration.wander == 0) == (format < 4)
    assert alerts(drive(), stored) == []
    assert alerts(drive(2, 30, "frozen_scan"), stored)[0].pattern is Pattern.FROZEN_SENSOR


def test_it_reads_back_the_same_and_is_too_small_for_scans(tmp_path):
    model().save(tmp_path / "m")
    assert Model.load(tmp_path / "m").card == model().card
    assert (tmp_path / "m").stat().st_size < 40_000 and [path.name for path in tmp_path.iterdir()] == ["m"]
    assert json.loads(json.dumps(model().describe()))["digest"] == model().digest


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "m").write_bytes(b"old")
    trained = model()

    def full(_):
        raise OSError("no space")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="no space"):
        trained.save(tmp_path / "m")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: b"", "not a Corrobot model"),
        (lambda content: content[:-100], "cut short"),
        (lambda _: safetensors.numpy.save({"w": np.zeros(3)}), "not a Corrobot model"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "do not match its checksum"),
        (lambda content: content.replace(b'format\\":1', b'format\\":9'), "has format 9.*upgrade"),
    ],
)
def test_a_bad_file_is_named_as_such(tmp_path, spoil, cause):
    (tmp_path / "m").write_bytes(spoil(VERSION_1.read_bytes()))
    with pytest.raises(InputError, match=cause):
        Model.load(tmp_path / "m")


@given(st.integers(0, 9000), st.binary(min_size=1, max_size=3))
def test_a_changed_file_is_refused_or_is_the_same_model(tmp_path_factory, place, patch):
    content, path = bytearray(VERSION_1.read_bytes()), tmp_path_factory.getbasetemp() / "changed.model"
    content[place : place + len(patch)] = patch
    path.write_bytes(content)
    with suppress(InputError):
        assert Model.load(path).card == Model.load(VERSION_1).card
