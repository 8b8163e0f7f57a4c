"""Captures, read with tshark's dissectors into the records that Zeek's logs give."""
