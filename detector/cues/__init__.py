"""Cues: quantities with units that say how well the modalities agree, in any building."""
