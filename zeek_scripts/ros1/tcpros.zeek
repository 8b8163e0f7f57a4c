##! TCPROS connections: their headers, services, and those joined under way.

@load base/protocols/conn/removal-hooks
@load ../calls
@load ../graph
@load ./delivery
@load ./messages

module TCPROS;

export {
	## The largest connection header, in bytes. It holds the type's whole definition.
	const max_header_size = 262144 &redef;

	## A connection that was joined under way is left alone if this many
	## segments have shown no ROS messages.
	const max_probed_segments = 200 &redef;

	## Raised by the signature for a connection header.
	global found: event(state: signature_state, data: string);

	## Raised by the signature for a connection whose beginning was missed.
	global suspected: event(state: signature_state, data: string);

	## The condition of that signature.
	global lacks_beginning: function(state: signature_state, data: string): bool;
}

# One direction of a connection, up to its messages.
type Side: record {
	received: count &default=0;
	segments: count &default=0;
	in_header: bool &default=F;
	header: string &default="";
	fields: table[string] of string &optional;
	# While probing: where the next message would begin, and how many have fitted.
	due: count &default=0;
	fitted: count &default=0;
};

type Session: record {
	orig: Side &default=Side();
	resp: Side &default=Side();
	is_ros: bool &default=F;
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

const header_start = /...\x00...\x00(callerid|topic|service|md5sum|type|message_definition|latching|tcp_nodelay|persistent|probe)=/s;

# Comments and constants may come before a definition's first field.
const starts_with_header =
    /^([ \t\r]*(#[^\n]*|[^\n#=]*=[^\n]*)?\n)*[ \t]*(std_msgs\/)?Header[ \t]/;

# The size of geometry_msgs/Twist, the one type without a header that is worth a guess.
const twist_size = 48;

function field(side: Side, name: string): string
	{
	return side?$fields && name in side$fields ? ROS::printable(side$fields[name]) : "";
	}

function confirm(c: connection)
	{
	c$tcpros$is_ros = T;
	add c$service["TCPROS"];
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

	confirm(c);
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

function read_requests(c: connection, is_orig: bool, side: Side, data: string)
	{
	local s = c$tcpros;
	local start = side$received - |data|;

	# After lost bytes, a request begins with the next segment: the caller waits for each answer.
	if ( s$next_request < start )
		s$next_request = start;

	if ( s$next_request + 4 > side$received )
		return;

	local at = s$next_request - start;
	s$next_request += 4 + bytestring_to_count(data[at : at + 4], T);

	local call = ROS::service_row(ROS::flow_of(c, is_orig), "tcpros", s$service);
	call$node = field(side, "callerid");
	ROS::report_call(call);
	}

# Whether this segment is the second in a row, or for a bare Twist the third, to begin a ROS message.
function fits_messages(side: Side, data: string): bool
	{
	local start = side$received - |data|;

	if ( start < side$due
	    && side$fitted > 0
	    && guess_stamp_at(data[:head_size]) == 0 )
		return F;

	local size = bytestring_to_count(data[:4], T);
	local stamped = size <= max_message_size
	    && guess_stamp_at(data[:head_size]) != 0;

	if ( ! stamped && ( size != twist_size || |data| != size + 4 ) )
		{
		side$fitted = 0;
		return F;
		}

	# Several messages of one size may have gone by, sharing segments.
	side$fitted = start >= side$due && ( start - side$due ) % ( size + 4 ) == 0 ?
	    side$fitted + 1 : 1;
	side$due = start + size + 4;
	return side$fitted >= ( stamped ? 2 : 3 );
	}

function probe(c: connection, is_orig: bool, side: Side, data: string)
	{
	local s = c$tcpros;

	if ( fits_messages(side, data) )
		{
		local t = begin_topic(c, is_orig, side$received - |data|);
		t$stamp_at = guess_stamp_at(data[:head_size]);
		t$received = side$received;
		read_messages(c, t, data);
		}
	# Messages go one way only.
	else if ( ! s$is_ros
	    && ( side$segments > max_probed_segments || ( s$orig$segments > 3 && s$resp$segments > 3 ) ) )
		{
		delete c$tcpros;
		ROS::release_stream(c);
		}
	}

function read_opening(c: connection, is_orig: bool, data: string)
	{
	local s = c$tcpros;
	local side = is_orig ? s$orig : s$resp;
	side$received += |data|;

	if ( ++side$segments == 1 && header_start in data[:32] )
		{
		side$in_header = T;
		confirm(c);
		}

	if ( side$in_header )
		{
		data = read_connection_header(c, is_orig, side, data);

		if ( data == "" )
			return;

		side$received += |data|;
		}

	if ( c?$tcpros_topic )
		{
		if ( is_orig == c$tcpros_topic$is_orig )
			{
			c$tcpros_topic$received = side$received;
			read_messages(c, c$tcpros_topic, data);
			}
		}
	else if ( ! s?$service )
		probe(c, is_orig, side, data);
	else if ( is_orig == s$client_is_orig )
		read_requests(c, is_orig, side, data);
	}

function lacks_beginning(state: signature_state, data: string): bool
	{
	return /^[^Gg]*[Sh][^Gg]*$/ != state$conn$history;
	}

function begin_session(c: connection)
	{
	if ( c?$tcpros )
		return;

	c$tcpros = Session();
	++c$ros_readers;
	}

event found(state: signature_state, data: string)
	{
	begin_session(state$conn);
	}

event suspected(state: signature_state, data: string)
	{
	begin_session(state$conn);
	}

event stream_deliver(c: connection, is_orig: bool, data: string)
	{
	if ( c?$tcpros_topic && is_orig == c$tcpros_topic$is_orig )
		{
		local t = c$tcpros_topic;
		t$received += |data|;

		if ( t$received >= t$boundary )
			read_messages(c, t, data);
		}
	else if ( c?$tcpros )
		read_opening(c, is_orig, data);
	}

event stream_undelivered(c: connection, is_orig: bool, seq: count, len: count)
	{
	if ( c?$tcpros_topic && is_orig == c$tcpros_topic$is_orig )
		lose_bytes(c, c$tcpros_topic, len);
	else if ( c?$tcpros )
		{
		local side = is_orig ? c$tcpros$orig : c$tcpros$resp;
		local missing = side$in_header ? 4 + bytestring_to_count(side$header[:4], T) -
		    |side$header| : 0;
		local filled = len < missing ? len : missing;

		# Most of a header is the definition, so its other fields often survive.
		if ( filled > 0 )
			read_opening(c, is_orig, ljust("", filled, "\n"));

		if ( c?$tcpros_topic && is_orig == c$tcpros_topic$is_orig )
			lose_bytes(c, c$tcpros_topic, len - filled);
		else
			side$received += len - filled;
		}
	}
