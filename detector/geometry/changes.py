"""Things that come from nowhere and things that go nowhere.

People and doors arrive from somewhere, so a change counts only as far as nothing moved beside it.
Each change is then followed, since glass and a pitching scanner make changes that do not last.
"""

import math

import numpy as np

from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.sweep import (
    HIDDEN,
    MOVING,
    NO_RETURN,
    OCCUPIED,
    RANGE,
    SEEN_THROUGH,
    Bearings,
    X,
    Y,
    moved,
    seen,
    sight,
    view_of,
)

NEAREST, CLOSE, FARTHEST = 0.3, 2.5, 6.0
WALKING = 2.0  # m/s
SMALLEST = 0.08  # metres
LONGEST = 15.0  # seconds for which a change is followed
SAMPLES = 9
# A followed change is a row: these columns, then its sample points in each of three frames.
KIND, WIDTH, CONFIRMED, LASTED, DOUBTED, IDLE, SHOWN, POINTS = range(8)
BY_LIDAR, BY_WHEELS, BY_SCANNER = range(3)
ROW = POINTS + 3 * 2 * SAMPLES
APPEARED, VANISHED, WENT_DARK = 1, 2, 3
LIT_UP = 4  # only a mark: it appeared where there had been no return
MOST_FOLLOWED = 12


@compiled
def _receded(now: Floats, bearings: Bearings, x: float, y: float) -> bool:
    """Whether there is a return just behind a place, as when something starts to move away."""
    further = 1 + 0.2 / math.hypot(x, y)
    return sight(now, bearings, x * further, y * further) == OCCUPIED


@compiled
def mark_changes(
    sweeps: Floats, views: Floats, newest: int, depth: int, bearings: Bearings, reach: Floats, marks: Floats
) -> float:
    """Mark the newest sweep's new returns in marks[0], and the lost ones of the sweep before in marks[1].

    A mark is its kind, x and y in the newest frame, and the width that it covers. `views` holds, for
    each sweep, the newest one's pose in its frame as x, y, cos, sin. The result is the share of
    returns that contradict the other sweep.
    """
    ring = len(sweeps)
    before = (newest - 1) % ring
    now, last = sweeps[newest], sweeps[before]
    cos, sin = views[before, 2], views[before, 3]
    slot = (newest - min(depth, 4)) % ring
    older, to_older, to_last = sweeps[slot], view_of(views, slot), view_of(views, before)
    judged, contradicting = 20.0, 0.0
    for side in range(2):
        sweep = last if side else now
        for i in range(len(now)):
            distance = sweep[i, RANGE]
            marks[side, i, 0] = 0.0
            if not side:
                now[i, MOVING] = 0.0
            if not NEAREST < distance < math.inf or reach[i] < 1.0:
                continue
            x, y = sweep[i, X], sweep[i, Y]
            if side:
                x, y = x - views[before, 0], y - views[before, 1]
                x, y = cos * x + sin * y, cos * y - sin * x
            marks[side, i, 1], marks[side, i, 2], marks[side, i, 3] = x, y, distance * bearings[1]
            verdict = sight(now, bearings, x, y) if side else sight(last, bearings, *moved(to_last, x, y))
            judged += OCCUPIED <= verdict <= SEEN_THROUGH
            contradicting += verdict == SEEN_THROUGH
            if distance > FARTHEST + 1.0:
                continue
            if verdict < SEEN_THROUGH:
                if not side and sight(older, bearings, *moved(to_older, x, y)) == SEEN_THROUGH:
                    now[i, MOVING] = 1.0
                continue
            sweep[i, MOVING] = 1.0
            empty = occupied = 0
            for age in range(2, depth + 1):
                earlier = seen(sweeps, views, (newest - age) % ring, bearings, x, y)
                empty += earlier >= SEEN_THROUGH
                occupied += earlier == OCCUPIED
            if distance > FARTHEST:
                continue
            if not side and empty >= 2 and occupied == 0:
                marks[0, i, 0] = LIT_UP if verdict == NO_RETURN else APPEARED
            elif side and occupied >= 3 and empty == 0 and not _receded(now, bearings, x, y):
                marks[1, i, 0] = WENT_DARK if verdict == NO_RETURN else VANISHED
    return contradicting / judged


@compiled
def _moving_near(sweep: Floats, marks: Floats, x: float, y: float, radius: float) -> float:
    width = 0.0
    for i in range(len(sweep)):
        if sweep[i, MOVING] and (marks[i, 1] - x) ** 2 + (marks[i, 2] - y) ** 2 < radius * radius:
            width += marks[i, 3]
    return width


@compiled
def _follow(
    followed: Floats, kind: float, width: float, marks: Floats, members: Floats, frames: Floats
) -> None:
    row = 0
    for other in range(len(followed)):
        if followed[other, WIDTH] < followed[row, WIDTH]:
            row = other
    if followed[row, WIDTH] >= width:
        return
    for column in range(POINTS):
        followed[row, column] = 0.0
    followed[row, KIND], followed[row, WIDTH] = kind, width
    for frame in range(3):
        cos, sin = math.cos(frames[frame, 2]), math.sin(frames[frame, 2])
        for sample in range(SAMPLES):
            i = int(members[(2 * sample + 1) * len(members) // (2 * SAMPLES)])
            column = POINTS + 2 * (frame * SAMPLES + sample)
            followed[row, column] = frames[frame, 0] + cos * marks[i, 1] - sin * marks[i, 2]
            followed[row, column + 1] = frames[frame, 1] + sin * marks[i, 1] + cos * marks[i, 2]


@compiled
def _discount_growth(followed: Floats, marks: Floats, frames: Floats) -> None:
    """What the scan plane sinks onto or lifts off goes on changing. A forged object comes whole."""
    for row in range(len(followed)):
        if followed[row, WIDTH] and followed[row, SHOWN] == 1 + BY_LIDAR and followed[row, CONFIRMED] <= 3:
            x, y = sample_in_view(
                followed, row, BY_LIDAR, SAMPLES // 2, (frames[0, 0], frames[0, 1], frames[0, 2])
            )
            own = marks[int(followed[row, KIND] != APPEARED)]
            for i in range(len(own)):
                if own[i, 0] and (own[i, 1] - x) ** 2 + (own[i, 2] - y) ** 2 < 1.0:
                    followed[row, WIDTH] = max(followed[row, WIDTH] - own[i, 3], 0.0)


@compiled
def _undoes(followed: Floats, side: int, x: float, y: float, frames: Floats) -> bool:
    """Whether a change at this place is the end of one that is being followed."""
    for row in range(len(followed)):
        if (
            followed[row, WIDTH] > 0.15
            and followed[row, CONFIRMED] >= 2
            and (followed[row, KIND] == APPEARED) == side
        ):
            for frame in range(3):
                pose = (frames[frame, 0], frames[frame, 1], frames[frame, 2])
                middle_x, middle_y = sample_in_view(followed, row, frame, SAMPLES // 2, pose)
                if math.hypot(middle_x - x, middle_y - y) < 1.0:
                    return True
    return False


@compiled
def _solidity(new: Floats, old: Floats, members: Floats) -> float:
    """From 0 to 1: how far a new object stands clear of old surfaces, and is not ragged like a bush.

    What only extends or shifts a surface comes of glass, of a dark stretch, or of a poor match.
    """
    clear = ragged = 0.0
    for place in range(len(members)):
        i = int(members[place])
        gap = 1.0
        for j in range(len(old)):
            if old[j, 3]:
                gap = min(gap, (old[j, 1] - new[i, 1]) ** 2 + (old[j, 2] - new[i, 2]) ** 2)
        clear += min(max((math.sqrt(gap) - 0.1) / 0.25, 0.0), 1.0)
        if 0 < place < len(members) - 1:
            before, after = new[int(members[place - 1]), 3], new[int(members[place + 1]), 3]
            bend = abs(before + after - 2 * new[i, 3]) / new[i, 3] * math.hypot(new[i, 1], new[i, 2])
            ragged += bend > 0.08
    return clear / len(members) * (1 - 0.3 * min(3 * ragged / len(members), 1.0))


@compiled
def _bulge(sweep: Floats, first: int, middle: int, last: int) -> float:
    """How far the middle return lies off the line through the other two."""
    x, y = sweep[last, X] - sweep[first, X], sweep[last, Y] - sweep[first, Y]
    across = x * (sweep[middle, Y] - sweep[first, Y]) - y * (sweep[middle, X] - sweep[first, X])
    return float(abs(across)) / math.hypot(x, y)


@compiled
def _continues(sweep: Floats, edge: int, way: int) -> bool:
    """Whether a surface goes on beyond an object's edge."""
    for beyond in range(edge + way, edge + 4 * way, way):
        if (
            0 <= beyond < len(sweep)
            and math.hypot(sweep[beyond, X] - sweep[edge, X], sweep[beyond, Y] - sweep[edge, Y]) < 0.25
        ):
            return True
    return False


@compiled
def start_following(
    now: Floats, last: Floats, marks: Floats, seconds: float, frames: Floats, followed: Floats
) -> None:
    """Group the marks into objects, and follow those that no moving neighbour explains.

    `frames` holds the scanner's pose by scan matching, by the wheels, and in its own frame.
    """
    sectors = len(now)
    members = np.empty(sectors)
    _discount_growth(followed, marks, frames)
    for side in range(2):
        own = marks[side]
        for seed in range(sectors):
            if not own[seed, 0]:
                continue
            count, dark, covered, end = 0, 0, 0.0, seed
            x = y = 0.0
            for i in range(seed, sectors):
                if (i - end - 3) * own[end, 3] > 0.15:
                    break
                if (
                    own[i, 0]
                    and math.hypot(own[i, 1] - own[end, 1], own[i, 2] - own[end, 2]) < 0.2 + 3 * own[end, 3]
                ):
                    dark += own[i, 0] >= WENT_DARK
                    own[i, 0], members[count], end = 0.0, i, i
                    count, covered, x, y = count + 1, covered + own[i, 3], x + own[i, 1], y + own[i, 2]
            x, y, width = x / count, y / count, covered * min((end - seed + 1) / count, 2.0)
            if count < 3 or width < SMALLEST or _undoes(followed, side, x, y, frames):
                continue
            radius = min(width, 1.0) / 2 + 0.15 + WALKING * seconds
            if not side:
                width *= _solidity(own, marks[1], members[:count])
                plain = 2 * dark > count or _bulge(now, seed, int(members[count // 2]), end) < 0.05
                if plain and (_continues(now, seed, -1) or _continues(now, end, 1)):
                    width *= 0.4  # more of a wall that is dark, or just as high as the scanner
            width -= 2 * _moving_near(now if side else last, marks[1 - side], x, y, radius)
            # A pitching scanner lifts its plane onto or off things, and more so the further they are.
            width *= min(1.0, (CLOSE / math.hypot(x, y)) ** 2.5)
            if width > SMALLEST:
                kind = (WENT_DARK if 2 * dark > count else VANISHED) if side else APPEARED
                _follow(followed, kind, width, own, members[:count], frames)


@compiled
def sample_in_view(followed: Floats, row: int, frame: int, sample: int, pose: Pose) -> tuple[float, float]:
    column = POINTS + 2 * (frame * SAMPLES + sample)
    x, y = followed[row, column] - pose[0], followed[row, column + 1] - pose[1]
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return cos * x + sin * y, cos * y - sin * x


@compiled
def keep_following(now: Floats, bearings: Bearings, seconds: float, frames: Floats, followed: Floats) -> None:
    """Hold each followed change against the newest sweep.

    A forged object may be fixed in the world, in the odometry's frame or to the scanner.
    """
    for row in range(len(followed)):
        if not followed[row, WIDTH]:
            continue
        appeared = followed[row, KIND] == APPEARED
        best, best_frame, best_against = -SAMPLES - 1.0, 0, 0.0
        for frame in range(3 if appeared else 2):
            agreeing = against = 0.0
            pose = (frames[frame, 0], frames[frame, 1], frames[frame, 2])
            for sample in range(SAMPLES):
                x, y = sample_in_view(followed, row, frame, sample, pose)
                verdict = sight(now, bearings, x, y)
                if verdict == HIDDEN and appeared:  # by its own near side, once the robot has moved round it
                    nearer = 1 - 0.2 / math.hypot(x, y)
                    agreeing += 0.5 * (sight(now, bearings, x * nearer, y * nearer) == OCCUPIED)
                elif verdict >= OCCUPIED:
                    agrees = (verdict == OCCUPIED) == appeared
                    agreeing, against = agreeing + agrees, against + (not agrees)
            if agreeing - against > best + frame / 4 and (agreeing or not frame):
                best, best_frame, best_against = agreeing - against, frame, against
        followed[row, IDLE] += seconds
        followed[row, SHOWN] = 0.0
        if best >= 2:
            followed[row, CONFIRMED] += 1
            followed[row, LASTED] += seconds
            followed[row, DOUBTED] = followed[row, IDLE] = 0.0
            followed[row, SHOWN] = 1 + best_frame
        elif (
            followed[row, CONFIRMED] == 1
            and not best_against
            and not followed[row, DOUBTED]
            and seconds < 0.15
        ):
            followed[row, CONFIRMED] = 2  # a fast robot has passed it, and nothing spoke against it
            followed[row, SHOWN] = 1 + BY_LIDAR
        elif best_against >= 3:
            followed[row, DOUBTED] += 1
        if (
            followed[row, DOUBTED] > min(followed[row, CONFIRMED], 2)
            or followed[row, IDLE] > 5.0
            or followed[row, LASTED] > LONGEST
        ):
            followed[row, WIDTH] = followed[row, SHOWN] = 0.0


@compiled
def widest(followed: Floats, widths: Floats) -> None:
    """For each kind, the widest change in view that held for two more sweeps, and the widest that lasted."""
    for row in range(len(followed)):
        if followed[row, SHOWN] and followed[row, CONFIRMED] >= 2:
            column = 2 * (int(followed[row, KIND]) - 1)
            widths[column] = max(widths[column], followed[row, WIDTH])
            if followed[row, LASTED] >= 1.5:
                widths[column + 1] = max(widths[column + 1], followed[row, WIDTH])
