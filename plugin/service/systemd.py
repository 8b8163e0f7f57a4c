"""Tells systemd how the service is, where systemd started it."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address[0] == "@"))
