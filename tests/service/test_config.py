import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrobot.collectors.errors import InputError
from corrobot.config import Robot, load, load_model
from corrobot.detector.findings import Pattern

ROOT = Path(__file__).resolve().parents[2]
CLEAN = """\
robots:
  - name: hüsky-1
    rosbridge: ws://10.0.0.11:9090
    hosts: [10.0.0.11, 10.0.1.0/24]
    model: models/husky.model
output:
  file: events.ndjson
"""
SOON = (datetime.now(UTC) + timedelta(days=2)).replace(microsecond=0)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "site.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / "site.yaml", **options)

    return read


def test_paths_are_relative_to_the_file(read, tmp_path):
    config = read(CLEAN)
    assert config.robots[0].model == str(tmp_path / "models/husky.model")
    assert config.output.file == str(tmp_path / "events.ndjson")
    assert config.output.spool == str(tmp_path / "site.spool")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \r\n"),
        f"---\n{CLEAN}zeek:\n...\n",
        CLEAN.rstrip(),
    ],
)
def test_files_as_editors_save_them(read, saved):
    assert read(saved) == read(CLEAN)


def test_text_is_not_mistaken_for_numbers(read):
    (robot,) = read("robots: [{name: 007, site: NO, hosts: 10:20:30:40:50:59, domain: 7}]").robots
    assert robot == Robot(name="007", site="NO", hosts=("10:20:30:40:50:59",), domain=7)


def test_robots_share_settings_by_merging(read):
    config = read("robots:\n- &first {name: a, model: m, max_mbit: 5}\n- {<<: *first, name: b}")
    assert [(robot.name, robot.max_mbit) for robot in config.robots] == [("a", 5), ("b", 5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("- a", "line 1: expected keys and values, got a list"),
        ("robot: []", "unknown key 'robot'; did you mean robots?"),
        (
            "robots:\n- name: a\n  domain: many",
            "line 3: robots[0].domain: expected a DDS domain from 0 to 232",
        ),
        ("robots:\n- name: a\n  name: b", "line 3: robots[0]: name is given twice, first on line 2"),
        ("robots: [{name: a}, {name: A}]", "two are named 'A'"),
        ("robots: [{site: x}]", "robots[0]: name is missing"),
        ("robots: [{name: ../a}]", "robots[0].name: expected a name with no slash"),
        ("robots: [{name: a, rosbridge: 'http://a'}]", "expected a URL that starts with ws://"),
        ("robots: [{name: a, rosbridge: 'ws://a:99999'}]", "a port from 1 to 65535"),
        ("robots: [{name: a, hosts: [10.0.0.256]}]", "expected an address, a subnet"),
        ("robots: [{name: a, hosts: '10.0.0.1, 10.0.0.2'}]", "expected an address, a subnet"),
        ("robots: [{name: a, max_mbit: nan}]", "max_mbit: expected Mbit/s"),
        ("robots: [{name: a, rosbridge: 'ws://a', tls: {ca_file: c}}]", "tls needs a rosbridge URL"),
        ("robots: [{name: \u201ca\u201d}]", "expected plain quotes"),
        ("robots:\n- name:\u00a0a\n  site: b", "no-break spaces"),
        ("robots:\n\t- name: a", "indent with spaces"),
        ("output: {geometry: perhaps}", "output.geometry: expected true or false, got 'perhaps'"),
        ("output: {elasticsearch: {namespace: a}}", "give either url or cloud_id"),
        ("output: {file: '${NOT_SET_ANYWHERE}'}", "the environment variable NOT_SET_ANYWHERE is not set"),
        ("output: {file: '${file:absent}'}", "absent: No such file"),
        ("allow: [{reason: x, pattern: flood}]", "allow[0]: until is missing"),
        ("allow: [{reason: x, pattern: flood, until: 2999-01-01T00:00:00Z}]", "at most 366 days from now"),
        ("allow: [{reason: x, pattern: flood, until: 2020-01-01 10:00:00}]", "expected a time with its zone"),
        (
            "allow: [{reason: x, pattern: floods, until: 2020-01-01T00:00:00Z}]",
            "expected one of false_obstacle",
        ),
        ("allow: [{reason: x, until: 2020-01-01T00:00:00Z}]", "give pattern, address or topic"),
        ("allow: [{reason: x, topic: /a, robots: b, until: 2020-01-01T00:00:00Z}]", "no robot is named 'b'"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        pytest.param("robots: " + "[" * 100_000, "nested more than 16 deep", id="deep"),
        pytest.param("#" * 1_000_001, "at most 1,000,000 bytes", id="large"),
        pytest.param(
            f"robots: [&r {{name: a, hosts: [{'h,' * 999}]}}{', *r' * 999}]",
            "more than 100,000",
            id="aliases",
        ),
        ("output: &o {<<: *o}", "merged more than 16 deep"),
    ],
)
def test_an_error_names_the_key_and_what_was_expected(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


def test_secrets_come_from_the_environment_or_a_file(read, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "a: ${b} #c")
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    content = """
robots: [{name: a, headers: {Authorization: "Bearer ${TOKEN}"}, contact: "$${TOKEN}"}]
output: {elasticsearch: {url: "https://a", api_key: "${file:key}"}}
kibana: {url: "https://b", api_key: "${NOT_SET_ANYWHERE}"}
"""
    config = read(content, unused=("kibana",))
    assert config.robots[0].headers == {"Authorization": "Bearer a: ${b} #c"}
    assert config.robots[0].contact == "${TOKEN}"
    assert config.output.elasticsearch.api_key == "hunter2"
    assert "hunter2" not in repr(config) and "Bearer" not in repr(config)


@pytest.mark.parametrize(
    "server",
    [
        "{url: 'https://me:hunter2@a'}",
        "{url: 'me:hunter2@a'}",
        "{url: 'https://a', password:hunter2}",
        "{url: 'https://a', api_key: \"hunter2\\n\"}",
        "{url: 'https://a', api_key: hunter2: [}",
        "{url: 'https://a', api_key: *hunter2}",
        "{url: 'https://a', api_key: !hunter2!x y}",
    ],
)
def test_no_error_quotes_a_secret(read, server):
    with pytest.raises(InputError) as error:
        read(f"output:\n  elasticsearch: {server}")
    assert "hunter2" not in str(error.value)


def test_a_policy_holds_the_rules_for_its_robot(read):
    config = read(f"""
robots: [{{name: a}}, {{name: b}}]
allow: [{{reason: audit, until: {SOON.isoformat()}, pattern: enumeration, address: "FD00:0::1", robots: [a]}}]
maintenance: [{{reason: repairs, start: 2020-01-01 02:00:00+02:00, until: {SOON.isoformat()}}}]
""")
    (allowance,) = config.policy("a").allow
    assert (allowance.pattern, allowance.address) == (Pattern.ENUMERATION, "fd00::1")
    assert allowance.until == int(SOON.timestamp()) * 10**9
    assert config.policy("b").allow == ()
    assert config.policy("b").maintenance[0].start == 1_577_836_800 * 10**9


def test_a_pinned_digest_must_match(model_file):
    loaded = {}
    model = load_model(Robot(name="a", model=str(model_file)), loaded)
    assert (
        load_model(Robot(name="b", model=str(model_file), model_digest=model.digest.upper()), loaded) is model
    )
    with pytest.raises(InputError, match="the file was swapped"):
        load_model(Robot(name="c", model=str(model_file), model_digest="0" * 64), loaded)


@given(st.integers(0, 600), st.integers(0, 20), st.text("[]{}:-&*!|>'\"#%?~$\\<\n\t\0 au0", max_size=12))
def test_any_edit_loads_or_gets_a_message(tmp_path_factory, at, removed, inserted):
    text, path = (ROOT / "deploy/corrobot.yaml").read_text(), tmp_path_factory.getbasetemp() / "edited.yaml"
    path.write_text(text[:at] + inserted + text[at + removed :])
    with suppress(InputError):
        assert load(path, unused=("kibana", "output")).output.spool


def test_every_config_that_is_shown_loads(read, tmp_path, monkeypatch):
    pages = [ROOT / "docs" / name for name in ("config.md", "deploying.md", "service.md")]
    shown = [
        block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    assert len(shown) >= 5
    for content in (*shown, (ROOT / "deploy/corrobot.yaml").read_text()):
        for name in re.findall(r"\$\{(.*?)\}", content):
            if name.startswith("file:"):
                (tmp_path / name.removeprefix("file:")).write_text("secret")
            else:
                monkeypatch.setenv(name, "secret")
        read(content)
