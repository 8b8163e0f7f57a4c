##! What a rosbridge client publishes, subscribes to and calls.

@load base/protocols/conn/removal-hooks
@load ../blind
@load ../calls
@load ../graph
@load ../meters
@load ./frames

module Rosbridge;

export {
	## The most topics to remember of one session.
	const max_topics = 1024 &redef;
}

type Operation: record {
	op: string &default="";
	topic: string &default="";
	service: string &default="";
	msg_type: string &default="";
};

type Session: record {
	# Whether the client is the originator, as it is unless the tap began late.
	is_orig: bool;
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

# A key with the text that is its value.
const pair = /\x22(op|topic|service|type)\x22[ \t\r\n]*:[ \t\r\n]*\x22[^\x22]*/;

# For JSON that is not whole. The first of each key counts.
function skim(text: string): Operation
	{
	local first: table[string] of string &default="";

	for ( _, found in find_all_ordered(text, pair, 0) )
		{
		local parts = split_string(found, /\x22/);

		if ( parts[1] !in first )
			first[parts[1]] = subst_string(parts[-1], "\\/", "/");
		}

	return Operation($op=first["op"], $topic=first["topic"],
	    $service=first["service"], $msg_type=first["type"]);
	}

function parse_operation(m: Message): Operation
	{
	local text = m$head + m$tail;

	# Unless it is escaped, the key shows.
	if ( "\"op\"" !in text && "\\" !in text )
		return Operation();

	if ( m$size == |m$head|
	    && count_substr(text, "[") + count_substr(text, "{") <= max_brackets )
		{
		local parsed = from_json(text, Operation, json_key);
		if ( parsed$valid )
			return parsed$v as Operation;
		}

	return skim(text);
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

function count_publication(c: connection, s: Session, topic: string,
    size: count)
	{
	if ( topic !in s$meters )
		{
		local flow = ROS::flow_of(c, s$is_orig);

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
	ROS::count_message(m, size, network_time(), ROS::never);
	}

hook end_session(c: connection)
	{
	if ( /[FfRr]/ !in c$history )
		return;

	for ( [role, name], rec in copy(c$rosbridge$held) )
		set_role(c$rosbridge, rec$flow, role, name, "", F);
	}

# rosbridge resolves a relative name from the root.
function resolved(name: string): string
	{
	return ROS::printable(starts_with(name, "/") ? name : "/" + name);
	}

function confirm(c: connection, s: Session)
	{
	if ( s$is_ros )
		return;

	s$is_ros = T;
	add c$service["ROSBRIDGE"];
	set_role(s, ROS::flow_of(c, s$is_orig), "participant", "", "", T);
	Conn::register_removal_hook(c, end_session);
	}

function take_operation(c: connection, s: Session, operation: Operation,
    size: count)
	{
	local op = operation$op;
	local named = operation$service != "" ? operation$service : operation$topic;
	local present = ! starts_with(op, "un");
	local taken = present ? op : op[2:];

	if ( named == ""
	    || ( taken !in roles && op != "publish" && op != "call_service" ) )
		return;

	local name = resolved(named);
	confirm(c, s);

	if ( op == "publish" )
		count_publication(c, s, name, size);
	else if ( op == "call_service" )
		ROS::report_call(ROS::service_row(ROS::flow_of(c, s$is_orig), "rosbridge",
		    name));
	else
		set_role(s, ROS::flow_of(c, s$is_orig), roles[taken], name,
		    operation$msg_type, present);
	}
