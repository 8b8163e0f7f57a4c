##! rosbridge sessions: what each client publishes, subscribes to and calls.

@load base/protocols/conn/removal-hooks
@load base/protocols/websocket
@load ./blind
@load ./calls
@load ./graph
@load ./streams

module Rosbridge;

export {
	## Readable sessions are found on any port. Compressed and TLS sessions do
	## not show what they are, and are taken for rosbridge on these.
	const ports = {9090/tcp} &redef;

	## This many bytes of each end of a client's message are read.
	const max_operation_size = 4096 &redef;

	## The most topics to remember of one session.
	const max_topics = 1024 &redef;

	## A WebSocket is left alone if this many messages hold no rosbridge operation.
	const max_foreign_messages = 20 &redef;

	## Raised by the signature for a TLS connection to one of :zeek:see:`Rosbridge::ports`.
	global found_tls: event(state: signature_state, data: string);
}

@load-sigs ./rosbridge.sig

type Operation: record {
	op: string;
	topic: string &default="";
	service: string &default="";
	msg_type: string &default="";
};

type Session: record {
	# The beginning and the end of the message that is arriving.
	head: string &default="";
	tail: string &default="";
	size: count &default=0;
	# Whether the current frame belongs to that message, and is no ping.
	in_data: bool &default=F;
	compressed: bool &default=F;
	foreign: count &default=0;
	is_ros: bool &default=F;
	# By role and name.
	held: table[string, string] of ROS::GraphInfo;
	meters: table[string] of ROS::Meter;
};

redef record connection += {
	rosbridge: Session &optional;
};

const roles: table[string] of string = {
	["advertise"] = "publisher",
	["advertise_service"] = "service",
	["subscribe"] = "subscriber",
};

# Zeek's JSON parser recurses, so it is kept from deep nesting.
const max_brackets = 256;

function json_key(key: string): string
	{
	return key == "type" ? "msg_type" : key;
	}

function member(text: string, key: pattern): string
	{
	local parts = split_string(find_first(text, key &
	    /\x22[ \t\r\n]*:[ \t\r\n]*\x22[^\x22]*/), /\x22/);
	return |parts| > 0 ? subst_string(parts[-1], "\\/", "/") : "";
	}

function parse_operation(s: Session): Operation
	{
	if ( s$size == |s$head|
	    && count_substr(s$head, "[") + count_substr(s$head, "{") <= max_brackets )
		{
		local parsed = from_json(s$head, Operation, json_key);
		if ( parsed$valid )
			return parsed$v as Operation;
		}

	local text = s$head + s$tail;
	return Operation($op=member(text, /\x22op/), $topic=member(text, /\x22topic/),
	    $service=member(text, /\x22service/), $msg_type=member(text,
	    /\x22type/));
	}

function set_role(s: Session, flow: ROS::Flow, role: string, name: string,
    msg_type: string, present: bool)
	{
	if ( ( [role, name] in s$held ) == present )
		return;

	local rec = ROS::graph_row(flow, "rosbridge", role, present, ROS::ends_of(
	    flow));
	rec$topic = name;
	rec$msg_type = present ? ROS::message_type(msg_type) : s$held[role,
	    name]$msg_type;
	ROS::report_graph(rec);

	if ( ! present )
		delete s$held[role, name];
	else if ( |s$held| < max_topics )
		s$held[role, name] = rec;
	else
		ROS::limit_reached(flow, "rosbridge", "Rosbridge::max_topics");
	}

function count_publication(c: connection, s: Session, topic: string)
	{
	if ( topic !in s$meters )
		{
		local flow = ROS::flow_of(c, T);

		if ( |s$meters| >= max_topics )
			{
			ROS::limit_reached(flow, "rosbridge", "Rosbridge::max_topics");
			clear_table(s$meters);
			}

		set_role(s, flow, "publisher", topic, "", T);
		s$meters[topic] = ROS::Meter($protocol="rosbridge", $writer=ROS::ends_of(
		    flow) + topic, $flow=flow, $topic=topic, $msg_type=[
		    "publisher", topic] in s$held ? s$held["publisher",
		    topic]$msg_type : "");

		local call = ROS::call_row(flow, "rosbridge", "publish", "publish");
		call$topic = topic;
		ROS::report_call(call);
		}

	local m = s$meters[topic];

	if ( network_time() >= m$end )
		ROS::open_slice(m);

	++m$published;
	ROS::count_message(m, s$size, ROS::never);
	}

hook end_session(c: connection)
	{
	if ( /[FfRr]/ !in c$history )
		return;

	for ( [role, name], rec in copy(c$rosbridge$held) )
		set_role(c$rosbridge, rec$flow, role, name, "", F);
	}

function read_operation(c: connection, s: Session)
	{
	local operation = parse_operation(s);
	local op = operation$op;
	local name = ROS::printable(operation$service != "" ? operation$service :
	    operation$topic);
	local present = ! starts_with(op, "un");
	local taken = present ? op : op[2:];

	if ( name == ""
	    || ( taken !in roles && op != "publish" && op != "call_service" ) )
		{
		if ( ! s$is_ros && ++s$foreign >= max_foreign_messages )
			delete c$rosbridge;

		return;
		}

	# rosbridge resolves a relative name from the root.
	if ( name[0] != "/" )
		name = "/" + name;

	if ( ! s$is_ros )
		{
		s$is_ros = T;
		add c$service["ROSBRIDGE"];
		set_role(s, ROS::flow_of(c, T), "participant", "", "", T);
		Conn::register_removal_hook(c, end_session);
		}

	if ( op == "publish" )
		count_publication(c, s, name);
	else if ( op == "call_service" )
		ROS::report_call(ROS::service_row(ROS::flow_of(c, T), "rosbridge", name));
	else
		set_role(s, ROS::flow_of(c, T), roles[taken], name, operation$msg_type,
		    present);
	}

event websocket_established(c: connection, aid: count)
	{
	c$rosbridge = Session();
	}

event websocket_frame(c: connection, is_orig: bool, fin: bool, rsv: count,
    opcode: count, payload_len: count)
	{
	if ( ! is_orig || ! c?$rosbridge )
		return;

	local s = c$rosbridge;

	# Only a message's first frame says that it is compressed.
	if ( opcode == WebSocket::OPCODE_TEXT || opcode == WebSocket::OPCODE_BINARY )
		s$compressed = rsv != 0;

	s$in_data = opcode <= WebSocket::OPCODE_BINARY && ! s$compressed;

	if ( s$compressed && ( s$is_ros || c$id$resp_p in ports ) )
		{
		add c$service["ROSBRIDGE"];
		ROS::blind(ROS::flow_of(c, T), "rosbridge", "compressed",
		    "permessage-deflate");
		}
	}

event websocket_frame_data(c: connection, is_orig: bool, data: string)
	{
	if ( ! is_orig || ! c?$rosbridge || ! c$rosbridge$in_data )
		return;

	local s = c$rosbridge;
	local room = max_operation_size - |s$head|;
	s$size += |data|;
	s$head += data[:room];

	if ( |data| > room )
		s$tail = ( s$tail + data[room:] )[-max_operation_size :];
	}

event websocket_message(c: connection, is_orig: bool, opcode: count)
	{
	if ( ! is_orig || ! c?$rosbridge || ! c$rosbridge$in_data )
		return;

	local s = c$rosbridge;
	read_operation(c, s);
	s$head = s$tail = "";
	s$size = 0;
	}

event found_tls(state: signature_state, data: string)
	{
	ROS::blind(ROS::flow_of(state$conn, T), "rosbridge", "encrypted", "TLS");
	}
