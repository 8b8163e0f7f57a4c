"""Follows each change, since glass and a pitching scanner make changes that do not last."""

import math

from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.marking import APPEARED
from corrobot.detector.geometry.sweep import HIDDEN, OCCUPIED, Bearings, moved, moved_back, sight, view_from

LONGEST = 15.0  # seconds for which a change is followed
LASTING = 0.8  # seconds, and four sweeps
SAMPLES = 9
# A followed change is a row: these columns, then its sample points in each of three frames.
KIND, WIDTH, CONFIRMED, LASTED, DOUBTED, IDLE, SHOWN, LEFT_BEHIND, POINTS = range(9)
BY_LIDAR, BY_WHEELS, BY_SCANNER = range(3)
ROW = POINTS + 3 * 2 * SAMPLES
MOST_FOLLOWED = 12


@compiled
def follow(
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
        view = view_from(frames[frame, 0], frames[frame, 1], frames[frame, 2])
        for sample in range(SAMPLES):
            i = int(members[(2 * sample + 1) * len(members) // (2 * SAMPLES)])
            column = POINTS + 2 * (frame * SAMPLES + sample)
            followed[row, column], followed[row, column + 1] = moved(view, marks[i, 1], marks[i, 2])


@compiled
def discount_growth(followed: Floats, marks: Floats, frames: Floats) -> None:
    """What the scan plane sinks onto or lifts off goes on changing. A forged object comes whole."""
    for row in range(len(followed)):
        young = followed[row, CONFIRMED] <= 4 or followed[row, LASTED] <= LASTING
        if followed[row, WIDTH] and followed[row, SHOWN] == 1 + BY_LIDAR and young:
            x, y = sample_in_view(
                followed, row, BY_LIDAR, SAMPLES // 2, (frames[0, 0], frames[0, 1], frames[0, 2])
            )
            own = marks[int(followed[row, KIND] != APPEARED)]
            touching = 0.2 + followed[row, WIDTH] / 2
            for i in range(len(own)):
                if own[i, 0]:
                    apart = math.hypot(own[i, 1] - x, own[i, 2] - y)
                    share = 0.5 * (apart < 1.0) + 0.5 * (apart < touching)
                    followed[row, WIDTH] = max(followed[row, WIDTH] - share * own[i, 3], 0.0)


@compiled
def undoes(followed: Floats, side: int, x: float, y: float, frames: Floats) -> bool:
    """Whether a change at this place is the end of one that is being followed."""
    for row in range(len(followed)):
        if (
            followed[row, WIDTH] > 0.15
            and followed[row, CONFIRMED] >= 2
            and (followed[row, KIND] == APPEARED) == side
        ):
            for frame in range(3 if side else 2):
                pose = (frames[frame, 0], frames[frame, 1], frames[frame, 2])
                middle_x, middle_y = sample_in_view(followed, row, frame, SAMPLES // 2, pose)
                if math.hypot(middle_x - x, middle_y - y) < 1.0:
                    return True
    return False


@compiled
def sample_in_view(followed: Floats, row: int, frame: int, sample: int, pose: Pose) -> tuple[float, float]:
    column = POINTS + 2 * (frame * SAMPLES + sample)
    return moved_back(view_from(*pose), followed[row, column], followed[row, column + 1])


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
        # What rides along never leaves the view. Without that, any wall beside the robot would do for it.
        for frame in range(3 if appeared and followed[row, LEFT_BEHIND] < 2 else 2):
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
            followed[row, LEFT_BEHIND] += frame == BY_SCANNER and agreeing - against < 2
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
            if followed[row, LASTED] >= LASTING and followed[row, CONFIRMED] >= 4:
                widths[column + 1] = max(widths[column + 1], followed[row, WIDTH])
