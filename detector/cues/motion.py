"""The wheels' motion against the motion that scan matching shows."""

import math

import numpy as np

from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.cues.catalogue import CUES, INDEX
from corrobot.detector.cues.persistence import channels, lessened, persist, retract
from corrobot.detector.geometry import tracker

# The cues of speed, in order. Turning has these and a fifth, over 8 s, which slopes and loads would outlast.
QUICK, LASTING, CREEP, SUM = range(4)
_SPEED, _TURN, _REVERSED = INDEX["speed"], INDEX["turn"], INDEX["reversed"]
_SPEEDS, _TURNS = (
    tuple(cue.resolution for cue in cues) for cues in (CUES[_SPEED:_TURN], CUES[_TURN:_REVERSED])
)
# For each span:
SKIDS = 0.02, 0.02, 0.01, 0.01, 0.02  # the share of a turn by which honest wheels are off
BLURS = 0.7, 0.3, 0.3, 0.3, 0.0  # the seconds that a radian counts for
WANDERS = 2.5, 2.0, 0.8, 0.6, 1.4  # how many times their usual wander they reach
FORGETTING = 2.0  # seconds in which a reversal fades


def motion_channels() -> Floats:
    """Those of speed, those of turning, and one for how long the short spans have shown something."""
    both = [channels(0.9, 1.8, 13.0), channels(30.0, trimmed=False)]
    return np.vstack([*both, *both, channels(2.8, 8.0)])


@compiled
def _spread_over_spans(
    lasting: Floats,
    error: float,
    divisor: float,
    turned: float,
    wandered: float,
    seconds: float,
    creep: float,
    out: Floats,
) -> None:
    for span in range(len(lasting)):
        blurred = divisor + BLURS[span] * abs(turned) if divisor else 0.0
        skid = SKIDS[span] * math.degrees(turned)
        # Bounded, since the wheels may have lied while their wander was measured.
        wander = min(WANDERS[span] * math.degrees(wandered), _TURNS[span] * seconds)
        out[span] = persist(lasting[span], error, blurred, seconds, skid, wander)
    # Wear and a load shift the wheels for good. That is for the long spans to report.
    usual = min(abs(out[CREEP]), creep)
    for span in range(len(lasting)):
        if span not in (CREEP, SUM) and out[span] * out[CREEP] > 0:
            out[span] = lessened(out[span], usual)


@compiled
def compare_motion(
    measures: Floats, wheels: Pose, wander: float, seconds: float, lasting: Floats, out: Floats
) -> None:
    """Fill in the cues of speed and turning. `wheels` starts with NaN where they are not known."""
    forward, left, turn = measures[tracker.FORWARD], measures[tracker.LEFT], measures[tracker.TURN]
    fit = measures[tracker.FIT]
    compared = measures[tracker.MATCHED] > 0 and fit > 0.6 and not math.isnan(wheels[0])
    x, y = math.cos(measures[tracker.HEADING]), math.sin(measures[tracker.HEADING])
    by_wheels, by_lidar = wheels[0] * x + wheels[1] * y, forward * x + left * y
    way = max(abs(by_wheels), min(abs(by_lidar), measures[tracker.PACE] * seconds))
    turned = min(abs(turn), abs(wheels[2]))
    too_long = travelled = backed = 0.0
    # At a crawl and in a spin, millimetres of play would be a large share of the way.
    if compared and measures[tracker.CONSTRAINED] and fit > 0.7 and way > 0.08 * seconds + 0.2 * turned:
        if by_lidar < -0.5 * by_wheels < 0:
            backed = min(-by_lidar, 2 * by_wheels)
        else:
            too_long = 100 * (by_wheels - by_lidar)
            travelled = max(by_lidar, 0.5 * way) + 0.03 * seconds + 0.1 * abs(turn)
    out[_REVERSED] = backed + out[_REVERSED] * (1.0 if backed else math.exp(-seconds / FORGETTING))
    moving = max(way, abs(turn), abs(wheels[2])) > 0.005 * seconds
    watched = seconds if compared and moving else 0.0

    speeds, turns = out[_SPEED:_TURN], out[_TURN:_REVERSED]
    of_speed, of_turning = lasting[: len(speeds)], lasting[len(speeds) : -1]
    shown = 0.0
    for span in (QUICK, LASTING):
        shown = max(shown, abs(speeds[span]) / _SPEEDS[span], abs(turns[span]) / _TURNS[span])
    # What the short spans show for a moment must not linger in the long ones. What goes on shows less, once
    # the creep is taken off it, and must not pass for a run of moments.
    if persist(lasting[-1], 1.0 * (shown > 0.6), 1.0, seconds) < 0.5 and shown > 1.1:
        for span in (CREEP, SUM):
            retract(of_speed[span])
            retract(of_turning[span])
    _spread_over_spans(of_speed, too_long, travelled, 0.0, 0.0, seconds, _SPEEDS[CREEP], speeds)
    drift, turned = math.degrees(wheels[2] - turn), math.copysign(turned, turn)
    wandered = wander * min(abs(by_wheels), abs(by_lidar))
    _spread_over_spans(of_turning, drift, watched, turned, wandered, seconds, _TURNS[CREEP], turns)
    # The steps around a jolt still add up, since one of them may make up for the steps before.
    if measures[tracker.SHAKEN]:
        speeds[QUICK] = turns[QUICK] = 0.0
