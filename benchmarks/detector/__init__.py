"""The detector's accuracy and speed: `python -m benchmarks.detector [SECTION...]`."""
