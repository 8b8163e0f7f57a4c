"""Findings as events of the Elastic Common Schema."""

from corrobot.ecs.encoder import Encoder, Event

__all__ = ["Encoder", "Event"]
