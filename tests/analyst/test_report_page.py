import json

import pytest

from corrobot.collectors.records import SECOND
from corrobot.detector.findings import Pattern, Scene, Severity, Suspect
from corrobot.report.events import decode
from corrobot.report.page import write
from tests.analyst import made_up
from tests.analyst.browser import chromium, opened
from tests.analyst.documents import parsed
from tests.analyst.made_up import HOSTILE, NOON

ENCODER = made_up.encoder()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page_of(browser, tmp_path):
    def open_page(lines, fragment=""):
        write(map(decode, lines), tmp_path / "report.html")
        return opened(browser, (tmp_path / "report.html").as_uri() + fragment)

    return open_page


def lines_of(*findings):
    return [ENCODER.encode(finding).body for finding in findings]


def test_it_opens_on_the_worst_incident_with_all_that_triage_needs(page_of):
    with page_of([event.body for event in made_up.every_kind(ENCODER)]) as page:
        shown = page.inner_text("#incident")
        for expected in (
            "CRITICAL Robot's reported motion is likely false",
            "husky-1 · Hall 3 · 2031-02-28 12:00:00 UTC · closed 23 s after it began · robot was moving",
            "The wheels report 0.65 m/s but the LiDAR shows 0.48 m/s, for 6 s.",
            "Contact: Desk, 4411",
            "Motion 70%",
            "0.17 m/s, normally at most 0.04 m/s",
            "02-42-AC-11-00-66",
            "T1692.002 Unauthorized Message: Reporting Message",
        ):
            assert expected in shown
        assert page.locator("#incident figure").count() == 5
        assert page.locator("#incident circle.doubted").count() == 60
        assert page.get_attribute("#incident a", "href").startswith("https://kibana.example/app/dashboards")


def test_a_borrowed_address_is_shown_as_the_victims(page_of):
    with page_of(lines_of(made_up.incident(suspect=Suspect(made_up.FLOW, borrowed_address=True)))) as page:
        assert page.inner_text("#incident dl").startswith(
            "MAC\n02-42-AC-11-00-66\nPoses as\n10.0.0.66 (the victim)"
        )


def test_every_incident_can_be_shown(page_of):
    with page_of([event.body for event in made_up.every_kind(ENCODER)]) as page:
        shown = page.evaluate(
            """[...document.querySelectorAll("#list button")].map((row) => {
                row.click();
                return document.querySelector("#incident").innerHTML;
            })"""
        )
    assert len(set(shown)) == len(Pattern) + 6
    assert not [each for each in shown if "undefined" in each or "NaN" in each or "null" in each]


def test_the_scan_has_forward_up_and_left_to_the_left(page_of):
    with page_of(lines_of(made_up.incident(scene=Scene(points=((2, 0),), suspect_points=((0, 1),))))) as page:
        ahead, left = (
            [float(page.get_attribute(f"circle.{kind}", axis)) for axis in ("cx", "cy")]
            for kind in ("seen", "doubted")
        )
    assert ahead[1] < 0 and (ahead, left) == ([0, ahead[1]], [ahead[1] / 2, 0])


def test_filters_keys_timeline_and_address_choose_incidents(page_of):
    lines = lines_of(
        made_up.incident(NOON, id="a", severity=Severity.HIGH, reason="First."),
        made_up.incident(NOON + 60 * SECOND, id="b c", robot="husky-2", reason="Second.", suspect=None),
        made_up.incident(NOON + 120 * SECOND, id="c", severity=Severity.LOW, reason="Third.", suspect=None),
    )
    with page_of(lines, "#b%20c") as page:

        def state():
            return page.locator("#list button").count(), page.inner_text(".reason")

        assert page.inner_text("#totals") == "2 incidents for an analyst · 1 low or suppressed · 2 robots"
        assert state() == (3, "Second.")
        page.keyboard.press("j")
        assert state() == (3, "Third.") and page.url.endswith("#c")
        page.click(".mark.high")
        assert state() == (3, "First.")
        page.select_option("#least", "47")
        assert state() == (2, "First.")
        page.fill("#search", "HUSKY-2")
        assert state() == (1, "Second.")
        page.fill("#search", "02:42:ac:11:00:66")
        assert state() == (1, "First.")
        page.fill("#search", "nothing such")
        assert page.inner_text("#incident") == "No incident matches."


def test_hostile_text_stays_text_even_in_events_that_corrobot_did_not_write(page_of):
    def poisoned(value):
        if isinstance(value, dict):
            return {
                key: inner if key in ("@timestamp", "start") else poisoned(inner)
                for key, inner in value.items()
            }
        if isinstance(value, list):
            return list(map(poisoned, value))
        return HOSTILE if isinstance(value, str) else value

    foreign = poisoned(parsed(ENCODER.encode(made_up.incident(severity=Severity.HIGH))))
    foreign["event"]["url"], foreign["host"]["name"] = "javascript:alert(1)", "__proto__"
    with page_of([json.dumps(foreign).encode(), *lines_of(made_up.hostile_incident())]) as page:
        assert page.locator("a").count() == 0
        for _ in range(2):
            assert "</script><img src=x onerror=alert(1)>\"'`${x}$data" in page.inner_text("#incident dl")
            assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
            page.keyboard.press("j")
        assert r"\x1b[2J\x9b31m\u202e" in page.inner_text("#incident dl")


def test_a_thousand_incidents_are_listed_and_only_one_is_drawn(page_of):
    findings = (
        made_up.incident(NOON + i * 80 * SECOND, id=str(i), robot=f"amr-{i % 40}") for i in range(1000)
    )
    with page_of(lines_of(*findings)) as page:
        assert page.locator("#list button").count() == page.locator(".mark").count() == 1000
        assert page.locator("figure").count() == 5
        assert page.locator("*").count() < 10_000


def test_a_quiet_day_says_so_and_shows_who_was_blind(page_of):
    states = enumerate(("healthy", "healthy", "blind", "blind"))
    with page_of(lines_of(*(made_up.health(NOON + i * 60 * SECOND, state) for i, state in states))) as page:
        assert page.inner_text("#incident") == "No incidents."
        assert page.inner_text("#totals") == "0 incidents for an analyst · 1 robot, 1 blind at the end"
        healthy, blind = (float(page.get_attribute(f"rect.{kind}", "width")) for kind in ("healthy", "blind"))
        assert healthy == pytest.approx(2 * blind)
    with page_of([]) as page:
        assert page.inner_text("#incident") == "There are no events."
