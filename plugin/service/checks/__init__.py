"""Tries each connection in a config. Nothing is ever published to a robot."""
