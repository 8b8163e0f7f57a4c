##! The headers with which a TCPROS connection begins: they name its topic or service.

@load base/protocols/conn/removal-hooks
@load ../graph
@load ./guesses
@load ./topics

module TCPROS;

export {
	## The largest connection header, in bytes. It holds the type's whole definition.
	const max_header_size = 262144 &redef;
}

# One direction of a connection, up to its messages.
type Side: record {
	received: count &default=0;
	segments: count &default=0;
	in_header: bool &default=F;
	header: string &default="";
	fields: table[string] of string &optional;
	# For a publisher whose header was lost.
	fit: Fit &default=Fit();
};

type Session: record {
	orig: Side &default=Side();
	resp: Side &default=Side();
	# Whether the originator subscribes or calls, as it does unless the tap began late.
	client_is_orig: bool &default=T;
	subscription: ROS::GraphInfo &optional;
	# Of a service: its name, and where the next request begins.
	service: string &optional;
	next_request: count &default=0;
};

redef record connection += {
	tcpros: Session &optional;
	tcpros_topic: Topic &optional;
};

# Comments and constants may come before a definition's first field.
const starts_with_header =
    /^([ \t\r]*(#[^\n]*|[^\n#=]*=[^\n]*)?\n)*[ \t]*(std_msgs\/)?Header[ \t]/;

function field(side: Side, name: string): string
	{
	return side?$fields && name in side$fields ? ROS::printable(side$fields[name]) : "";
	}

function begin_topic(c: connection, is_orig: bool, offset: count): Topic
	{
	local s = c$tcpros;
	local server = is_orig ? s$orig : s$resp;
	local client = is_orig ? s$resp : s$orig;
	local named = field(server, "topic") != "" ? server : client;
	local typed = field(server, "type") != "" ? server : client;
	local flow = ROS::flow_of(c, is_orig);
	local t = Topic($is_orig=is_orig, $name=field(named, "topic"), $node=field(
	    server, "callerid"), $msg_type=ROS::message_type(field(typed,
	    "type")), $received=offset, $boundary=offset);

	for ( _, side in vector(server, client) )
		if ( side?$fields && "message_definition" in side$fields )
			{
			if ( starts_with_header in side$fields["message_definition"] )
				t$stamp_at = HEADER_STAMP;

			delete side$fields["message_definition"];
			}

	if ( t$msg_type == "tf2_msgs/msg/TFMessage"
	    || t$msg_type == "tf/msg/tfMessage" )
		t$stamp_at = TRANSFORM_STAMP;

	publisher_of(flow, "");

	if ( t$name != "" )
		{
		t$publisher = publisher_of(flow, t$name);
		t$index = t$publisher$high;

		# A latched topic begins with the message that it sent last.
		if ( field(server, "latching") == "1" && t$index > 0 )
			{
			--t$index;
			t$publisher$last = network_time();
			}

		local offer = ROS::graph_row(flow, "tcpros", "publisher", T, ROS::ends_of(
		    flow));
		offer$node = t$node;
		offer$topic = t$name;
		offer$msg_type = t$msg_type;
		ROS::report_graph(offer);
		}

	c$tcpros_topic = t;
	return t;
	}

hook end_subscription(c: connection)
	{
	# Zeek also drops a connection that is merely quiet, and all of them when it stops.
	if ( /[FfRr]/ !in c$history )
		return;

	local rec = copy(c$tcpros$subscription);
	rec$ts = network_time();
	rec$present = F;
	ROS::report_graph(rec);
	}

function read_client_header(c: connection, is_orig: bool, side: Side)
	{
	local s = c$tcpros;

	if ( field(side, "service") != "" )
		{
		s$service = field(side, "service");
		s$next_request = side$received;
		return;
		}

	if ( field(side, "topic") == "" )
		return;

	local flow = ROS::flow_of(c, is_orig);
	local rec = ROS::graph_row(flow, "tcpros", "subscriber", T, ROS::ends_of(
	    flow));
	rec$node = field(side, "callerid");
	rec$topic = field(side, "topic");
	rec$msg_type = ROS::message_type(field(side, "type"));
	s$subscription = rec;
	ROS::report_graph(copy(rec));
	Conn::register_removal_hook(c, end_subscription);
	}

# Takes what belongs to the connection header, and returns the rest.
function read_connection_header(c: connection, is_orig: bool, side: Side,
    data: string): string
	{
	side$header += data;
	local end = 4 + bytestring_to_count(side$header[:4], T);

	if ( end > max_header_size )
		{
		Reporter::conn_weird("tcpros_header_too_large", c, "", "TCPROS");
		side$in_header = F;
		side$header = "";
		return "";
		}

	if ( |side$header| < end )
		return "";

	local header = side$header;
	local at = 4;
	side$fields = table();
	side$in_header = F;
	side$header = "";

	while ( at + 4 < end && |side$fields| < 32 )
		{
		local size = bytestring_to_count(header[at : at + 4], T);
		local pair = split_string1(header[at + 4 : at + 4 + size], /=/);
		at += 4 + size;

		if ( at > end || |pair| < 2 )
			{
			Reporter::conn_weird("tcpros_malformed_header", c, "", "TCPROS");
			break;
			}

		side$fields[pair[0]] = pair[1];
		}

	local s = c$tcpros;
	local rest = header[end:];
	side$received -= |rest|;

	if ( "latching" in side$fields )
		s$client_is_orig = ! is_orig;

	if ( is_orig == s$client_is_orig )
		read_client_header(c, is_orig, side);
	else if ( ! s?$service
	    && "request_type" !in side$fields
	    && "error" !in side$fields )
		begin_topic(c, is_orig, side$received);

	return rest;
	}
