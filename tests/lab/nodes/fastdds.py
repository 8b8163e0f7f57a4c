"""rclpy on Fast DDS."""

import importlib
import threading

import rclpy
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions


def _type(name):
    package, _, kind = name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), kind)


def _qos(topic):
    return qos_profile_sensor_data if topic in ("/scan", "/points", "/imu") else 10


class Node:
    def __init__(self, tell):
        self._tell, self._publishers, self._clients = tell, {}, {}

    def join(self, name, publishes, subscribes):
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        node = self._node = rclpy.create_node(name)
        for topic, kind in publishes.items():
            self._publishers[topic] = node.create_publisher(_type(kind), topic, _qos(topic))
        for topic, kind in subscribes.items():
            node.create_subscription(_type(kind), topic, self._listener(topic), _qos(topic), raw=True)
        if name == "navigator":
            node.declare_parameter("max_speed", 1.0)
            node.add_post_set_parameters_callback(lambda changed: self._tell("max_speed", changed[0].value))
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        threading.Thread(target=self._executor.spin, daemon=True).start()

    def _listener(self, topic):
        return lambda data: self._tell("message", topic, data)

    def publish(self, topic, data):
        self._publishers[topic].publish(data)

    def listeners(self, topic):
        return self._publishers[topic].get_subscription_count()

    def set_max_speed(self, limit):
        change = Parameter("max_speed", value=limit).to_parameter_msg()
        self._call("/navigator/set_parameters", SetParameters, parameters=[change])

    def question(self, node):
        self._call(f"/{node}/list_parameters", ListParameters)
        self._call(f"/{node}/get_parameters", GetParameters, names=["use_sim_time"])

    def _call(self, service, kind, **request):
        if service not in self._clients:
            self._clients[service] = self._node.create_client(kind, service)
        if self._clients[service].wait_for_service(5):
            self._clients[service].call(kind.Request(**request), timeout_sec=2)

    def leave(self):
        self._executor.shutdown()
        self._node.destroy_node()
        rclpy.shutdown()

    def guid_prefix(self):
        endpoints = self._node.get_publishers_info_by_topic(next(iter(self._publishers)))
        return bytes(endpoints[0].endpoint_gid[:12])
