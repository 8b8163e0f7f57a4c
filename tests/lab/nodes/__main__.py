"""`python -m tests.lab.nodes STACK FD`: calls the stack's `Node` as the lab tells it to, over a socket.

It runs under whichever Python has the stack, so it needs only the standard library.
"""

import importlib
import os
import pickle
import socket
import sys
import threading
import time


def main():
    stack = importlib.import_module(f"tests.lab.nodes.{sys.argv[1]}")
    link = socket.socket(fileno=int(sys.argv[2]))
    lock = threading.Lock()

    def tell(*event):
        with lock:  # the time is taken under the lock, so that it never runs backwards
            data = pickle.dumps((time.time_ns(), *event), protocol=4)
            link.sendall(len(data).to_bytes(4, "little") + data)

    node = stack.Node(tell)
    orders = link.makefile("rb")
    while orders.peek(1):
        answer, method, *arguments = pickle.load(orders)
        result = None if method == "wake" else getattr(node, method)(*arguments)
        if answer:
            tell("answer", result)
        if method == "leave":
            break
    os._exit(0)  # the stacks' threads would keep it alive


if __name__ == "__main__":
    main()
