##! ros_graph.log: who offers and takes which topic, from which host.

@load ./main

module ROS;

export {
	redef enum Log::ID += { GRAPH_LOG };

	## A row of ros_graph.log.
	type GraphInfo: record {
		## When the change was seen.
		ts: time &log;
		## The connection's unique ID.
		uid: string &log;
		## The connection's endpoints.
		id: conn_id &log;
		## This row's unique ID, which is the same in the live feed.
		ruid: string &log &default="";
		## The transport protocol.
		proto: transport_proto &log;
		## The node's host.
		src: addr &log;
		## Its port.
		src_port: count &log;
		## The frame's source.
		src_mac: string &log;
		## To whom it was announced.
		dst: addr &log;
		## Its port.
		dst_port: count &log;
		## The frame's destination.
		dst_mac: string &log;
		## rtps, xmlrpc, tcpros or rosbridge.
		protocol: string &log;
		## The DDS domain.
		domain: count &log &optional;
		## The node.
		node: string &log &default="";
		## The topic or service.
		topic: string &log &default="";
		## Its type.
		msg_type: string &log &default="";
		## publisher, subscriber, service, client or participant.
		role: string &log;
		## Whether the node took up the role, or gave it up.
		present: bool &log;
		## A GUID, an XML-RPC URI, or the two ends of a TCP connection.
		endpoint: string &log;
		## The sender and the receiver.
		flow: Flow;
	};

	## Begins a row, to which the caller adds the names that it knows.
	global graph_row: function(flow: Flow, protocol: string, role: string,
	    present: bool, endpoint: string): GraphInfo;

	## Has a row judged and logged.
	global report_graph: function(rec: GraphInfo);

	## Carries a row to the node that logs.
	global graph_changed: event(rec: GraphInfo);

	## Lets the notices judge a row. It is not logged if a handler breaks.
	global examine_graph: hook(rec: GraphInfo);

	## Raised for each row of ros_graph.log.
	global log_graph: event(rec: GraphInfo);

	## The policy hook of ros_graph.log.
	global log_policy_graph: Log::PolicyHook;
}

event zeek_init() &priority=5
	{
	Log::create_stream(GRAPH_LOG, Log::Stream($columns=GraphInfo, $ev=log_graph,
	    $path="ros_graph", $policy=log_policy_graph));
	}

function graph_row(flow: Flow, protocol: string, role: string, present: bool,
    endpoint: string): GraphInfo
	{
	return GraphInfo($ts=network_time(), $uid=flow$uid, $id=flow$id,
	    $proto=flow$proto, $src=flow$src, $src_port=flow$src_port,
	    $src_mac=flow$src_mac, $dst=flow$dst, $dst_port=flow$dst_port,
	    $dst_mac=flow$dst_mac, $protocol=protocol, $role=role,
	    $present=present, $endpoint=endpoint, $flow=flow);
	}

event graph_changed(rec: GraphInfo)
	{
	if ( ! hook examine_graph(rec) )
		return;

	rec$ruid = unique_id("R");
	write_row(GRAPH_LOG, rec);
	}

function report_graph(rec: GraphInfo)
	{
	if ( Cluster::local_node_type() == Cluster::WORKER )
		Cluster::publish(Cluster::manager_topic, graph_changed, rec);
	else
		event graph_changed(rec);
	}
