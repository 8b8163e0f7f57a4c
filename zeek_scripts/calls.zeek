##! ros_call.log: XML-RPC calls, service requests and rosbridge operations.

@load ./main

module ROS;

export {
	redef enum Log::ID += { CALL_LOG };

	## A row of ros_call.log.
	type CallInfo: record {
		## When the call was seen.
		ts: time &log;
		## The connection's unique ID.
		uid: string &log;
		## The connection's endpoints.
		id: conn_id &log;
		## This row's unique ID, which is the same in the live feed.
		ruid: string &log &default="";
		## The transport protocol.
		proto: transport_proto &log;
		## The caller's host.
		src: addr &log;
		## Its port.
		src_port: count &log;
		## The frame's source.
		src_mac: string &log;
		## The host that is called.
		dst: addr &log;
		## Its port.
		dst_port: count &log;
		## The frame's destination.
		dst_mac: string &log;
		## xmlrpc, tcpros, rtps or rosbridge.
		protocol: string &log;
		## The DDS domain.
		domain: count &log &optional;
		## The caller, by its own account.
		node: string &log &default="";
		## The topic, parameter, node or service that the call names.
		topic: string &log &default="";
		## The XML-RPC method, the last part of the service's name, or the operation.
		method: string &log;
		## read, register, set_parameter, shutdown, publish or call.
		effect: string &log;
		## The service that is called.
		service: string &log &optional;
		## See :zeek:see:`ROS::log_parameter_values`.
		value: string &log &optional;
		## The sender and the receiver.
		flow: Flow;
		## Whether this is the master's way to end a node whose name was registered anew.
		replaced: bool &default=F;
	};

	## Whether to log the values that ROS 1 parameters are set to. They often
	## hold passwords and keys.
	option log_parameter_values = F;

	## What a service does, by the last part of its name. Others are a "call".
	const service_effects: table[string] of string = {
		["set_parameters"] = "set_parameter",
		["set_parameters_atomically"] = "set_parameter",
		["set_param"] = "set_parameter",
		["delete_param"] = "set_parameter",
		["describe_parameters"] = "read",
		["get_loggers"] = "read",
		["get_parameter_types"] = "read",
		["get_parameters"] = "read",
		["get_type_description"] = "read",
		["list_parameters"] = "read",
	} &redef;

	## Begins a row, to which the caller adds the names that it knows.
	global call_row: function(flow: Flow, protocol: string, method: string,
	    effect: string): CallInfo;

	## Begins the row of a request to *service*.
	global service_row: function(flow: Flow, protocol: string, service: string)
	    : CallInfo;

	## Has a row judged and logged.
	global report_call: function(rec: CallInfo);

	## Carries a row to the node that logs.
	global called: event(rec: CallInfo);

	## Lets the notices judge a row.
	global examine_call: hook(rec: CallInfo);

	## Raised for each row of ros_call.log.
	global log_call: event(rec: CallInfo);

	## The policy hook of ros_call.log.
	global log_policy_call: Log::PolicyHook;
}

# Long enough for another worker to report the registration that came just before.
const replacement_wait = 250msec;

event zeek_init() &priority=5
	{
	Log::create_stream(CALL_LOG, Log::Stream($columns=CallInfo, $ev=log_call,
	    $path="ros_call", $policy=log_policy_call));
	}

function call_row(flow: Flow, protocol: string, method: string, effect: string)
    : CallInfo
	{
	return CallInfo($ts=network_time(), $uid=flow$uid, $id=flow$id,
	    $proto=flow$proto, $src=flow$src, $src_port=flow$src_port,
	    $src_mac=flow$src_mac, $dst=flow$dst, $dst_port=flow$dst_port,
	    $dst_mac=flow$dst_mac, $protocol=protocol, $method=method,
	    $effect=effect, $flow=flow);
	}

function service_row(flow: Flow, protocol: string, service: string): CallInfo
	{
	local method = service[rfind_str(service, "/") + 1 :];
	local effect = "call";

	if ( method in service_effects )
		effect = service_effects[method];
	else if ( starts_with(service, "/rosapi/") )
		effect = "read";

	local rec = call_row(flow, protocol, method, effect);
	rec$topic = rec$service = service;
	return rec;
	}

event write_call(rec: CallInfo)
	{
	hook examine_call(rec);
	rec$ruid = unique_id("R");
	write_row(CALL_LOG, rec);
	}

event called(rec: CallInfo)
	{
	if ( rec$replaced && ! zeek_is_terminating() )
		schedule replacement_wait { write_call(rec) };
	else
		event write_call(rec);
	}

function report_call(rec: CallInfo)
	{
	if ( Cluster::local_node_type() == Cluster::WORKER )
		Cluster::publish(Cluster::manager_topic, called, rec);
	else
		event called(rec);
	}
