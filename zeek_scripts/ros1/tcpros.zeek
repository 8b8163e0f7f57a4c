##! Finds TCPROS connections, and hands on their headers, messages and service requests.

@load ../calls
@load ../delivery
@load ./framing
@load ./headers

module TCPROS;

export {
	## Raised by the signature for a connection header.
	global found: event(state: signature_state, data: string);
}

redef record ROS::Probe += {
	fit: Fit &default=Fit();
};

const header_start = /...\x00...\x00(callerid|topic|service|md5sum|type|message_definition|latching|tcp_nodelay|persistent|probe)=/s;

function begin_session(c: connection)
	{
	if ( c?$tcpros )
		return;

	c$tcpros = Session();
	add c$service["TCPROS"];
	ROS::hold_stream(c);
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

function read_opening(c: connection, is_orig: bool, data: string)
	{
	local s = c$tcpros;
	local side = is_orig ? s$orig : s$resp;
	side$received += |data|;

	if ( ++side$segments == 1 )
		side$in_header = header_start in data[:32];

	if ( side$in_header )
		{
		data = read_connection_header(c, is_orig, side, data);

		if ( data == "" )
			return;

		side$received += |data|;
		}

	if ( ! c?$tcpros_topic
	    && ! s?$service
	    && fits_messages(side$fit, side$received - |data|, data, T) )
		begin_topic(c, is_orig, side$received - |data|)$stamp_at = guess_stamp_at(
		    data[:head_size]);

	if ( c?$tcpros_topic )
		{
		if ( is_orig == c$tcpros_topic$is_orig )
			{
			c$tcpros_topic$received = side$received;
			read_messages(c, c$tcpros_topic, data);
			}
		}
	else if ( s?$service && is_orig == s$client_is_orig )
		read_requests(c, is_orig, side, data);
	}

event found(state: signature_state, data: string)
	{
	begin_session(state$conn);
	}

hook ROS::recognise(c: connection, is_orig: bool, probe: ROS::Probe,
    data: string)
	{
	# The subscriber's header was lost, and this is the publisher's.
	if ( probe$segments == 0 && header_start in data[:32] )
		begin_session(c);
	else if ( fits_messages(probe$fit, probe$offset, data, |publishers| > 0
	    && is_publishing_port(c, is_orig)) )
		{
		begin_session(c);
		begin_topic(c, is_orig, probe$offset)$stamp_at = guess_stamp_at(data[:
		    head_size]);
		}
	else
		return;

	break;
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
