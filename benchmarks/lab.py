"""How much faster than real time the lab's simulator drives. Run `python -m benchmarks.lab`."""

import time
from collections import deque

from tests.lab.scenarios import WORLDS, Run
from tests.lab.simulation import Simulation


def main():
    for lidar, seconds in (("2d", 1800), ("3d", 300)):
        for world in WORLDS:
            began = time.process_time()
            deque(Simulation(Run("hard_day", world, lidar, seconds=seconds)).records(), maxlen=0)
            print(f"{lidar} {world}: {seconds / (time.process_time() - began):.0f} times real time")


if __name__ == "__main__":
    main()
