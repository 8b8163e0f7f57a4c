"""Plain log lines on standard error."""

import logging
import time

from corrobot.terminal import printable

log = logging.getLogger("corrobot")


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return f"{stamp} {record.levelname.lower()} {printable(super().format(record))}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    for logger in (log, logging.getLogger("asyncio")):
        logger.addHandler(handler)
    log.setLevel(logging.INFO)
