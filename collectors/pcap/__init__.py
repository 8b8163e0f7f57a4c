"""Captures, read into the records that Zeek's logs give.

The Zeek package defines every figure and notice. The modules here follow it with its default options
and an allow-list, and tests hold the two to the same records.
"""

from corrobot.collectors.pcap.capture import Capture, is_capture
from corrobot.collectors.pcap.notices.protected import AllowList

__all__ = ["AllowList", "Capture", "is_capture"]
