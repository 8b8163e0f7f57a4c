"""Cyclone DDS with the names, services and graph topic that ROS 2 puts on it."""

import struct
import threading
import time
from dataclasses import dataclass

from cyclonedds.core import InstanceState, Policy, Qos, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct, make_idl_struct
from cyclonedds.idl.types import array, float64, int64, sequence, uint8, uint32, uint64
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

_RELIABLE = Qos(Policy.Reliability.Reliable(10**8), Policy.History.KeepLast(10))
_SENSOR = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(5))
_LATCHED = Qos(Policy.Reliability.Reliable(10**8), Policy.Durability.TransientLocal)
_QOS = {"rt/scan": _SENSOR, "rt/points": _SENSOR, "rt/imu": _SENSOR}
_QOS |= {"rt/tf_static": _LATCHED, "ros_discovery_info": _LATCHED}
_SERVICES = {
    "set_parameters": "SetParameters",
    "list_parameters": "ListParameters",
    "get_parameters": "GetParameters",
}
_CDR = b"\0\1\0\0"


@dataclass
class _NodeEntities(IdlStruct):
    namespace: str
    name: str
    readers: sequence[array[uint8, 16]]
    writers: sequence[array[uint8, 16]]


@dataclass
class _ParticipantEntities(IdlStruct):
    gid: array[uint8, 16]
    nodes: sequence[_NodeEntities]


@dataclass
class _SetDouble(IdlStruct):
    """A SetParameters request for one number, behind rmw_cyclonedds's request header."""

    client: uint64
    number: int64
    count: uint32
    name: str
    type: uint8
    as_bool: bool
    as_integer: int64
    as_double: float64
    as_string: str
    empty_arrays: array[uint32, 5]


def _raw(name):
    """A type with the real name that leaves the bytes alone. Its type object names only their first."""
    package, space, kind = name.split("/")
    raw = make_idl_struct(kind, f"{package}::{space}::dds_::{kind}_", {"data": uint8})
    raw.serialize = lambda self, **_: self.data
    raw.deserialize = classmethod(lambda cls, data: cls(data))
    return raw


class Node:
    def __init__(self, tell):
        self._tell, self._writers, self._readers = tell, {}, {}
        self._hearers, self._leaving = [], False
        self._listening = threading.Thread(target=self._listen, daemon=True)

    def join(self, name, publishes, subscribes):
        self._participant = DomainParticipant(0, Qos(Policy.Userdata(b"enclave=/;")))
        self._waiting = WaitSet(self._participant)
        for topic, kind in publishes.items():
            self._offer("rt" + topic, kind)
        for topic, kind in subscribes.items():
            self._take("rt" + topic, kind, lambda data, topic=topic: self._tell("message", topic, data))
        for service in _SERVICES:
            self._serve(name, service)
        ends = ([end.guid.bytes for end in ends.values()] for ends in (self._readers, self._writers))
        graph = _ParticipantEntities(self._participant.guid.bytes, [_NodeEntities("/", name, *ends)])
        self._offer("ros_discovery_info", "rmw_dds_common/msg/ParticipantEntitiesInfo")
        self._take("ros_discovery_info", "rmw_dds_common/msg/ParticipantEntitiesInfo", lambda data: None)
        self._write("ros_discovery_info", graph.serialize(use_version_2=False))
        self._listening.start()

    def _offer(self, name, kind):
        topic = Topic(self._participant, name, _raw(kind))
        self._writers[name] = DataWriter(self._participant, topic, _QOS.get(name, _RELIABLE))

    def _take(self, name, kind, hear):
        writer = self._writers.get(name)
        topic = writer.topic if writer else Topic(self._participant, name, _raw(kind))
        reader = self._readers[name] = DataReader(self._participant, topic, _QOS.get(name, _RELIABLE))
        self._hearers.append((reader, hear))
        self._waiting.attach(ReadCondition(reader, SampleState.Any | ViewState.Any | InstanceState.Any))

    def _listen(self):
        """Listeners would deadlock: the binding holds Python's lock while it waits for Cyclone's."""
        while not self._leaving:
            self._waiting.wait(10**8)
            for reader, hear in self._hearers:
                for sample in reader.take(32):
                    if sample.sample_info.valid_data:
                        hear(sample.data)

    def _write(self, name, data):
        self._writers[name].write(self._writers[name].data_type(data))

    def _serve(self, node, service):
        def answer(request):
            if service == "set_parameters":
                self._tell("max_speed", _SetDouble.deserialize(request).as_double)
            self._write(f"rr/{node}/{service}Reply", request[:20] + bytes(8))  # the header, and empty lists

        kind = f"rcl_interfaces/srv/{_SERVICES[service]}"
        self._offer(f"rr/{node}/{service}Reply", f"{kind}_Response")
        self._take(f"rq/{node}/{service}Request", f"{kind}_Request", answer)

    def publish(self, topic, data):
        self._write("rt" + topic, data)

    def listeners(self, topic):
        return self._writers["rt" + topic].get_publication_matched_status().current_count

    def set_max_speed(self, limit):
        request = _SetDouble(1, time.time_ns(), 1, "max_speed", 3, False, 0, limit, "", [0] * 5)
        self._call("navigator", "set_parameters", request.serialize(use_version_2=False))

    def question(self, node):
        header = _CDR + struct.pack("<Qq", 1, time.time_ns())
        self._call(node, "list_parameters", header + bytes(16))
        self._call(node, "get_parameters", header + struct.pack("<II13s", 1, 13, b"use_sim_time"))

    def _call(self, node, service, request):
        name, kind = f"rq/{node}/{service}Request", f"rcl_interfaces/srv/{_SERVICES[service]}"
        if name not in self._writers:
            self._offer(name, f"{kind}_Request")
            self._take(f"rr/{node}/{service}Reply", f"{kind}_Response", lambda data: None)
        deadline = time.monotonic() + 5
        while not self._writers[name].get_matched_subscriptions() and time.monotonic() < deadline:
            time.sleep(0.02)
        self._write(name, request)
        self._writers[name].wait_for_acks(10**9)

    def leave(self):
        self._leaving = True
        self._listening.join()
        self._participant.__del__()  # the binding has no other way to say goodbye

    def guid_prefix(self):
        return self._participant.guid.bytes[:12]
