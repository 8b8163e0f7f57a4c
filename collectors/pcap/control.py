"""Graph changes and control calls on their way out, past the notices that judge them."""

from typing import Any

from msgspec.structs import replace

from corrobot.collectors.pcap.notices.enumeration import Enumeration
from corrobot.collectors.pcap.notices.floods import Floods
from corrobot.collectors.pcap.notices.nodes import Nodes
from corrobot.collectors.pcap.notices.protected import AllowList, Protected
from corrobot.collectors.pcap.tap import Meter, Tap
from corrobot.collectors.traffic import ControlCall, Effect, GraphChange

_SERVICE_EFFECTS: dict[str, Effect] = {
    "set_parameters": "set_parameter",
    "set_parameters_atomically": "set_parameter",
    "set_param": "set_parameter",
    "delete_param": "set_parameter",
    "describe_parameters": "read",
    "get_loggers": "read",
    "get_parameter_types": "read",
    "get_parameters": "read",
    "get_type_description": "read",
    "list_parameters": "read",
}


class Control:
    def __init__(self, tap: Tap, allow_list: AllowList) -> None:
        self.floods = Floods(tap)
        self._tap, self._nodes, self._enumeration = tap, Nodes(tap), Enumeration(tap)
        self._protected = Protected(tap, allow_list)

    def examine(self, meter: Meter) -> None:
        self._nodes.examine(meter)
        self._protected.check(meter.route.flow, meter.protocol, meter.topic, meter.node, meter.domain)

    def change(self, change: GraphChange) -> None:
        flow, registers = change.flow, change.protocol == "xmlrpc"
        if change.present and change.protocol != "rtps":  # discovery counts its own
            is_new = registers and not self._nodes.is_registered(change)
            if is_new and self.floods.of_participants(flow, "xmlrpc", change.endpoint):
                return
            if self.floods.of_endpoints(flow, change.protocol):
                return
            if registers:
                self._nodes.register(change)
        if change.present and change.role == "publisher":
            self._protected.check(flow, change.protocol, change.topic, change.node, change.domain)
        self._tap.emit(change)

    def service_call(self, service: str, parameter: str = "", **fields: Any) -> None:
        method = service.rpartition("/")[2]
        effect = _SERVICE_EFFECTS.get(method, "read" if service.startswith("/rosapi/") else "call")
        named = parameter if "parameter" in method and method != "list_parameters" else ""
        self.call(ControlCall(**fields, topic=named or service, method=method, effect=effect))

    def call(self, call: ControlCall) -> None:
        if call.effect == "shutdown":
            self._nodes.shut_down(call)
        self._enumeration.examine(call)
        self._tap.emit(call)

    def replacement(self, call: ControlCall) -> None:
        """A shutdown that claims to be the master's, on behalf of a new node with the same name."""
        if self._nodes.is_master(call.flow.source):
            self._nodes.replace(call)
            call = replace(call, effect="register")
        self.call(call)
