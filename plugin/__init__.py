"""Corrobot: an intrusion detector for ROS robots."""

__version__ = "0.1.0"
