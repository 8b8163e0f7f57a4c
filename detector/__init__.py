"""Cues, models, training, thresholds, incidents and drills. Nothing here uses the network."""
