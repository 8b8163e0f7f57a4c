"""Scan matching: point-to-line ICP that also says in which directions the scene constrains it."""

import math

from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.sweep import NORMAL_X, NORMAL_Y, RANGE, Bearings, X, Y, bearing, sector_of

MATCHED_POINTS = 200
CARRIED, ESCORT = 1.0, 3.0  # metres within which a load rides, and another robot may keep pace
PULL = 0.3  # as strong as this many returns
NOISE = 0.03  # metres from a surface that still count as on it


@compiled
def find_normals(sweep: Floats, width: float) -> None:
    """Give each return its surface's normal, or zero where its neighbours make no line."""
    sectors = len(sweep)
    for i in range(sectors):
        sweep[i, NORMAL_X] = sweep[i, NORMAL_Y] = 0.0
        distance = sweep[i, RANGE]
        if not distance < math.inf:
            continue
        reach = min(max(2, int(0.12 / (distance * width))), 10)
        radius = 0.15 + 3.0 * reach * distance * width
        count = sx = sy = sxx = sxy = syy = 0.0
        for j in range(max(0, i - reach), min(sectors, i + reach + 1), 1 + reach // 5):
            x, y = sweep[j, X] - sweep[i, X], sweep[j, Y] - sweep[i, Y]
            if sweep[j, RANGE] < math.inf and x * x + y * y < radius * radius:
                count, sx, sy, sxx, sxy, syy = (
                    count + 1,
                    sx + x,
                    sy + y,
                    sxx + x * x,
                    sxy + x * y,
                    syy + y * y,
                )
        if count < 3:
            continue
        sxx, sxy, syy = sxx - sx * sx / count, sxy - sx * sy / count, syy - sy * sy / count
        half = math.sqrt((sxx - syy) ** 2 / 4 + sxy * sxy)
        across, along = (sxx + syy) / 2 - half, (sxx + syy) / 2 + half
        if across < 0.12 * along and across < count * (0.03 + 0.003 * distance) ** 2:
            x, y = (sxy, across - sxx) if sxx > syy else (across - syy, sxy)
            length = math.sqrt(x * x + y * y) + 1e-12
            sweep[i, NORMAL_X], sweep[i, NORMAL_Y] = x / length, y / length


@compiled
def _refine(
    key: Floats, sweep: Floats, bearings: Bearings, guess: Pose, pose: Pose, tolerance: float, heading: float
) -> tuple[Pose, float, float, float]:
    """One Gauss-Newton step. Also the share and number of returns that fit, and how many face `heading`."""
    sectors = len(key)
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    ahead_x, ahead_y = math.cos(heading), math.sin(heading)
    # A weak pull keeps the guess wherever the scene says nothing.
    xx, xy, xt, yy, yt, tt = PULL, 0.0, 0.0, PULL, 0.0, PULL
    gx, gy, gt = PULL * (guess[0] - pose[0]), PULL * (guess[1] - pose[1]), 0.0
    tried = fitting = facing = 0.0
    driven = math.hypot(guess[0], guess[1])
    rough = tolerance > 0.1  # the first steps need half of the points, and must look further for each
    stride = (1 + (sectors - 1) // MATCHED_POINTS) * (1 + rough)
    for taken in range(sectors // stride):
        # Odd and even beams in turn: an interlacing scanner takes them a turn of its mirror apart.
        i = taken * stride + taken % min(stride, 2)
        distance = sweep[i, RANGE]
        if not 0.25 < distance < math.inf:
            continue
        if distance < CARRIED and abs(distance - key[i, RANGE]) < 0.06:
            continue  # it may be the robot's own load, which would vote for standing still
        arm_x, arm_y = cos * sweep[i, X] - sin * sweep[i, Y], sin * sweep[i, X] + cos * sweep[i, Y]
        x, y = arm_x + pose[0], arm_y + pose[1]
        centre = sector_of(bearing(x, y), bearings)
        if centre >= sectors:
            continue
        best, gap = -1, math.inf  # a sector with no return is infinitely far, or not a number
        for j in range(max(0, centre - 2 - rough), min(sectors, centre + 3 + rough)):
            apart = (key[j, X] - x) ** 2 + (key[j, Y] - y) ** 2
            if apart < gap:
                best, gap = j, apart
        if best < 0:
            continue
        tried += 1
        spacing = distance * bearings[1]
        if gap > (0.15 + 4 * tolerance + 3 * spacing) ** 2:
            continue
        nx, ny = key[best, NORMAL_X], key[best, NORMAL_Y]
        dx, dy = x - key[best, X], y - key[best, Y]
        noise = NOISE + 0.004 * distance
        surface = nx != 0.0 or ny != 0.0
        if surface:
            error, weight = nx * dx + ny * dy, 1.0
        else:  # a leg, a pole or a bush: a vaguer landmark
            error, weight = math.sqrt(gap) + 1e-9, 0.15
            nx, ny = dx / error, dy / error
            noise += spacing
        fit = 1 / (1 + (error / (2 * noise)) ** 4)
        fitting += fit
        ahead = abs(nx * ahead_x + ny * ahead_y)
        # One near thing that keeps pace has more beams than all that the robot drives past.
        escorting = distance < ESCORT and abs(distance - key[i, RANGE]) < 0.5 * ahead * driven
        if escorting:
            weight *= 0.05
        if surface and ahead > 0.5:
            facing += fit * (0.2 if escorting else 1.0)
        weight *= (NOISE / noise) ** 2 / (1 + (error / (noise + tolerance)) ** 2) ** 2
        lever = ny * arm_x - nx * arm_y
        xx, xy, xt = xx + weight * nx * nx, xy + weight * nx * ny, xt + weight * nx * lever
        yy, yt, tt = yy + weight * ny * ny, yt + weight * ny * lever, tt + weight * lever * lever
        gx, gy, gt = gx - weight * nx * error, gy - weight * ny * error, gt - weight * lever * error
    # Gaussian elimination, spelt out: a LAPACK call would cost more than the loop above.
    yy, yt, gy = yy - xy * xy / xx, yt - xy * xt / xx, gy - xy * gx / xx
    tt, gt = tt - xt * xt / xx - yt * yt / yy, gt - xt * gx / xx - yt * gy / yy
    turn = gt / tt
    left = (gy - yt * turn) / yy
    forward = (gx - xy * left - xt * turn) / xx
    return (pose[0] + forward, pose[1] + left, pose[2] + turn), fitting / (tried + 1e-9), fitting, facing


@compiled
def match(
    key: Floats, sweep: Floats, bearings: Bearings, pose: Pose, heading: float
) -> tuple[Pose, float, float, float]:
    """The sweep's pose in the key sweep's frame, from a guess, with `_refine`'s figures."""
    guess, tolerance = pose, 0.2
    share = fitting = facing = 0.0
    for _ in range(14):
        before = pose
        pose, share, fitting, facing = _refine(key, sweep, bearings, guess, pose, tolerance, heading)
        moved = abs(pose[0] - before[0]) + abs(pose[1] - before[1]) + 3 * abs(pose[2] - before[2])
        if tolerance < 0.02 and moved < 0.002:
            break
        tolerance *= 0.25 if moved < 0.3 * tolerance + 0.005 else 0.7
    return pose, share, fitting, facing
