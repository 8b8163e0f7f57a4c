"""Traffic records from the logs of the Zeek package. Its live feed is in `live`, which is slow to import."""

from corrobot.collectors.zeek.logs import blind_spots, is_zeek_log, read_logs, span
from corrobot.collectors.zeek.writer import LogWriter

__all__ = ["LogWriter", "blind_spots", "is_zeek_log", "read_logs", "span"]
