"""Puts the summary, the script and the style into one file."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from corrobot import __version__
from corrobot.collectors.errors import InputError
from corrobot.report.events import Event
from corrobot.report.summary import summarise

_SIGNATURE = b'<meta name="generator" content="Corrobot '
_SCRIPTS = ("dom.js", "pictures.js", "incident.js", "timeline.js", "main.js")


def write(events: Iterable[Event], out: Path) -> int:
    """Write the page, and return the number of incidents on it."""
    _refuse_to_overwrite(out)
    summary = summarise(events)
    script, style = "\n".join(map(_asset, _SCRIPTS)), _asset("page.css")
    page = Template(_asset("page.html")).substitute(
        version=__version__,
        script=script,
        style=style,
        script_hash=_hash(script),
        style_hash=_hash(style),
        # With no `<` left, nothing in the data can end its element.
        data=msgspec.json.encode(summary).replace(b"<", rb"\u003c").decode(),
    )
    out.write_text(page, encoding="utf-8", newline="\n")
    return len(summary.incidents)


def _refuse_to_overwrite(out: Path) -> None:
    if out.is_file():
        with out.open("rb") as existing:
            if (start := existing.read(2048)) and _SIGNATURE not in start:
                raise InputError(f"{out} exists and is not a report: choose another name")


def _asset(name: str) -> str:
    return files("corrobot.report").joinpath("assets", name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
