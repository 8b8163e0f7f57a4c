"""The manual's commands run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from corrobot.cli import COMMANDS, parse
from corrobot.commands.demo import DATA
from corrobot.detector.cues.catalogue import CUES, NOTICE_CUES
from corrobot.detector.evaluation.drills import DRILLS
from corrobot.detector.evaluation.labels import read_labels

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEED_A_SERVER = {"record", "watch", "setup", "check"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(text):
    """Each command's arguments, and the file that its output goes to."""
    for line in re.findall(r"^ *(?:\.venv/bin/)?corrobot (.*)", text, re.MULTILINE):
        command, _, target = line.partition(" | ")[0].partition(" > ")
        yield shlex.split(command, comments=True), target.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    for arguments, _ in commands("".join(blocks(page, "sh"))):
        assert parse(arguments).run
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_the_help_parse(corrobot, name):
    examples = list(commands(corrobot(name, "--help")[1]))
    assert examples and all(parse(arguments).run for arguments, _ in examples)


@pytest.mark.parametrize("name", ["README.md", "docs/training.md"])
def test_a_page_runs_from_top_to_bottom(corrobot, name):
    shutil.copytree(DATA / "clean", "baseline/husky-1")
    shutil.copy(DATA / "clean/robot.mcap", "monday.mcap")
    shutil.copy(DATA / "attacked/robot.mcap", "tuesday.mcap")
    Path("events.ndjson").write_text(
        events := corrobot("detect", "tuesday.mcap", "--model", "husky.model")[1]
    )
    incident = re.search(r'"incident":\{"id":"(\w+)"', events)[1]
    Path("husky.model").unlink()
    for arguments, target in commands("".join(blocks(ROOT / name, "sh")).replace("INCIDENT", incident)):
        if arguments[0] not in NEED_A_SERVER:
            code, out, err = corrobot(*arguments)
            assert code == 0, err
            if target:
                Path(target).write_text(out)
    for block in blocks(ROOT / name, "python"):
        exec(block, {})
    for block in blocks(ROOT / name, "json"):
        Path("labels.json").write_text(block)
        assert read_labels(Path("labels.json"))[0].attacker


def test_every_cue_and_drill_is_in_the_manual():
    detector, training = ((ROOT / "docs" / name).read_text() for name in ("detector.md", "training.md"))
    for cue in set(CUES) - set(NOTICE_CUES):
        size = f"{cue.resolution:g}" if cue.unit else ""
        assert re.search(rf"\| `{cue.name}` \| {cue.modality} \|[^|]*\| {size}", detector), cue.name
    assert all(f"`{drill}`" in training for drill in DRILLS)
