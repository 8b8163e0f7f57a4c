"""The Zeek package, as data."""
