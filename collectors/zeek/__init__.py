"""Traffic records from the logs and the live feed of the Zeek package."""

from corrobot.collectors.zeek.live import follow
from corrobot.collectors.zeek.logs import blind_spots, is_zeek_log, read_logs, span
from corrobot.collectors.zeek.writer import LogWriter

__all__ = ["LogWriter", "blind_spots", "follow", "is_zeek_log", "read_logs", "span"]
