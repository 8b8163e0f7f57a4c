"""An assessment as tables for a terminal."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from corrobot.detector.evaluation.outcomes import Summary
from corrobot.evaluation.assessment import Assessment
from corrobot.terminal import printable

LISTED = 20


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        yield "  ".join(
            [first.ljust(widths[0]), *(c.rjust(w) for c, w in zip(rest, widths[1:], strict=True))]
        )
    yield ""


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _figures(summary: Summary) -> list[str]:
    delay = "-" if summary.median_delay is None else f"{summary.median_delay:.1f} s"
    return [
        str(summary.attacks),
        _percent(summary.caught),
        _percent(summary.calling),
        _percent(summary.named),
        delay,
    ]


def lines(result: Assessment) -> Iterator[str]:
    if result.attacks and result.all:
        rows = [[row.kind, f"{row.strength:g}", *_figures(row.alerts)] for row in result.attacks]
        header = ["attack", "strength", "runs", "caught", "medium or above", "named", "median delay"]
        yield from _table(header, [*rows, ["all", "", *_figures(result.all)]])
    for run, bounds in result.unnoticed.items():
        rows = [
            [
                b.attack,
                "too little driving"
                if b.harm is None
                else f"{b.harm:.3g} {b.unit}{' or more' * b.unbounded}",
            ]
            for b in bounds
        ]
        yield from _table([f"attack on {run}", "largest found unnoticed"], rows)
    if result.stretched:
        rows = [
            [s.cue, *(f"{level:.3g} {s.unit}" for level in (s.plain, s.fgsm, s.pgd))]
            for s in result.stretched
        ]
        yield from _table(["cue", "alerts at", "under FGSM", "under PGD"], rows)
    rate = ""
    if result.hours:
        rate = f", or {result.false_alerts_per_hour:.1f} an hour"
        rate += f" (95% bound: {result.false_alerts_upper_bound:.1f})"
    yield (
        f"False alerts: {len(result.false_alerts)} in {60 * result.hours:.1f} min without attack{rate}; "
        f"{result.false_calls} of medium severity or above."
    )
    for alert in result.false_alerts[:LISTED]:
        yield printable(
            f"  {alert.run}, {datetime.fromtimestamp(alert.time, UTC):%Y-%m-%d %H:%M:%S} UTC: {alert.reason}"
        )
    if result.silences:
        yield f"Holes in the recording, reported as silence and not counted: {result.silences}."
