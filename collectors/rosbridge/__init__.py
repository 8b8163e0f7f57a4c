"""A rosbridge client that only listens: it subscribes, and asks rosapi what there is."""

from corrobot.collectors.rosbridge.client import Client, Status
from corrobot.collectors.rosbridge.connection import Address, Closed, tls_context

__all__ = ["Address", "Client", "Closed", "Status", "tls_context"]
