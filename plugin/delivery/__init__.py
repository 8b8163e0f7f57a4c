"""Gets events to a file, a server or standard output, each once."""

from corrobot.delivery.outputs import Outputs

__all__ = ["Outputs"]
