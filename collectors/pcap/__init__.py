"""Captures, read into the records that Zeek's logs give.

The Zeek package defines every figure and notice. The modules here follow it with its default options,
and tests hold the two to the same records.
"""

from corrobot.collectors.pcap.capture import Capture, is_capture

__all__ = ["Capture", "is_capture"]
