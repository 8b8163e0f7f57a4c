"""ROS 1 bags, ROS 2 bags and MCAP files."""

from corrobot.collectors.bags.reader import Bag
from corrobot.collectors.bags.writer import BagWriter

__all__ = ["Bag", "BagWriter"]
