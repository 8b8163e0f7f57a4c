#!/usr/bin/env python3
"""Runs rosbridge so that its clients can subscribe and list topics, and do nothing else.

    listen_only.py PATH/TO/rosbridge_websocket [ARGUMENT...]

That is the form of a launch prefix. rosbridge's own `topics_glob` lets a client publish on
whatever it may read, and its `services_glob` always lets it call all of rosapi.
"""

import runpy
import sys
from functools import partial
from importlib.util import find_spec

from rosbridge_library.protocol import Protocol

_register = Protocol.register_operation


def _register_if_harmless(protocol, operation, handler):
    def list_topics(request):
        if request.get("service") == "/rosapi/topics":
            handler(request)

    if operation in ("subscribe", "unsubscribe"):
        _register(protocol, operation, handler)
    elif operation == "call_service":
        _register(protocol, operation, list_topics)


def _keep_to_loopback():
    """On ROS 1, rosbridge listens on every interface whatever its `address` says."""
    from autobahn.twisted import websocket

    websocket.listenWS = partial(websocket.listenWS, interface="127.0.0.1")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    Protocol.register_operation = _register_if_harmless
    if find_spec("rospy") and find_spec("autobahn"):
        _keep_to_loopback()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
