"""rospy."""

import importlib
import os
import threading

import rospy


def _raw(name):
    """A type that announces itself as the real one, and leaves the bytes alone."""
    package, _, kind = name.split("/")
    real = getattr(importlib.import_module(f"{package}.msg"), kind)
    facts = {key: getattr(real, key) for key in ("_type", "_md5sum", "_full_text")}
    return type(kind, (rospy.AnyMsg,), facts)


class Node:
    def __init__(self, tell):
        self._tell, self._publishers, self._max_speed = tell, {}, None

    def join(self, name, publishes, subscribes):
        rospy.init_node(name, argv=[name], disable_rosout=True, disable_signals=True)
        # Told to shut down, it answers and exits, as a node's main loop would.
        rospy.on_shutdown(lambda: threading.Timer(0.3, os._exit, [0]).start())
        for topic, kind in publishes.items():
            self._publishers[topic] = rospy.Publisher(
                topic, _raw(kind), queue_size=10, tcp_nodelay=True, latch=topic == "/tf_static"
            )
        if name == "navigator":
            self._max_speed = 1.0
            rospy.set_param("~max_speed", self._max_speed)
        for topic, kind in subscribes.items():
            rospy.Subscriber(topic, _raw(kind), self._hear, topic, buff_size=1 << 18, tcp_nodelay=True)

    def _hear(self, message, topic):
        self._tell("message", topic, message._buff)

    def publish(self, topic, data):
        if rospy.is_shutdown():
            return
        message = self._publishers[topic].data_class()
        message._buff = data
        self._publishers[topic].publish(message)
        if self._max_speed and (limit := rospy.get_param_cached("/navigator/max_speed")) != self._max_speed:
            self._max_speed = limit
            self._tell("max_speed", limit)

    def listeners(self, topic):
        return self._publishers[topic].get_num_connections()

    def leave(self):
        rospy.signal_shutdown("done")
