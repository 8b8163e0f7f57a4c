##! Finds rosbridge sessions, on any port, and also when they are joined under way.

@load base/protocols/websocket
@load ../delivery
@load ./operations

module Rosbridge;

export {
	## Compressed and TLS sessions do not show what they are, and are taken for
	## rosbridge on these. On others, a WebSocket's first message decides.
	const ports = {9090/tcp} &redef;

	## After this many WebSockets to one server that were not rosbridge, its
	## further ones are not looked at until :zeek:see:`Rosbridge::foreign_expiry`.
	const foreign_sessions = 20 &redef;

	## The time in which they are counted.
	const foreign_expiry = 1min &redef;

	## The most servers whose WebSockets are counted.
	const max_foreign_servers = 10000 &redef;

	## Whether a connection's server is not known for other WebSockets.
	global may_serve: function(state: signature_state, data: string): bool;

	## Raised by the signatures for a request that may ask for a WebSocket.
	global found: event(state: signature_state, data: string);

	## Raised by the signature for a TLS connection to one of :zeek:see:`Rosbridge::ports`.
	global found_tls: event(state: signature_state, data: string);
}

redef record Session += {
	# The last bytes of the client's request while it is arriving, and whether it asks for a WebSocket.
	handshake: string &optional;
	upgrades: bool &default=F;
	# Unset while the tap does not know where a frame begins.
	frames: Frames &optional;
	# Whether the tap may have missed subscriptions. The server's messages show them.
	joined: bool &default=F;
};

# A server's frame that begins a published message, in JSON or in CBOR.
const served = /^[\x01\x02\x81\x82]([\x00-\x7d]|\x7e..|\x7f.{8})(\{\x22op\x22: ?\x22publish\x22, ?\x22topic\x22|\xa3bopgpublishetopic[\x61-\x78])/s;

global foreign: table[addr, port] of count &default=0
    &create_expire=foreign_expiry;

function may_serve(state: signature_state, data: string): bool
	{
	return foreign[state$conn$id$resp_h, state$conn$id$resp_p] < foreign_sessions;
	}

function begin_session(c: connection, s: Session)
	{
	c$rosbridge = s;
	ROS::hold_stream(c);
	}

function leave(c: connection)
	{
	if ( |foreign| < max_foreign_servers )
		++foreign[c$id$resp_h, c$id$resp_p];

	delete c$rosbridge;
	ROS::release_stream(c);
	}

# Whether a message that is no operation shows this to be some other WebSocket.
function may_be_foreign(c: connection, s: Session): bool
	{
	return ! s$is_ros && ( s$is_orig ? c$id$resp_p : c$id$orig_p ) !in ports;
	}

function served_topic(data: string): string
	{
	local text = data[mask_at(data, 0) :][: 2 * ROS::max_name_length];

	if ( text[0] == "{" )
		return skim(text)$topic;

	# After the key comes a length: in the first byte up to 23, or else in the second.
	local at = |"\xa3bopgpublishetopic"|;
	local size = bytestring_to_count(text[at]) & 0x1f;

	if ( size == 24 )
		size = bytestring_to_count(text[++at]);

	return text[at + 1 : at + 1 + size];
	}

function read_server(c: connection, s: Session, data: string)
	{
	if ( s$joined && served in data[:40] )
		take_operation(c, s, Operation($op="subscribe", $topic=served_topic(data)), 0);
	# rosbridge never speaks first, but for its answer to the handshake and its pings.
	else if ( may_be_foreign(c, s) && /^(HTTP|\x89)/ !in data[:4] )
		leave(c);
	}

# Takes what belongs to the client's request, and returns the rest.
function read_handshake(c: connection, s: Session, data: string): string
	{
	local parts = split_string1(s$handshake + data, /\n\r?\n/);
	s$handshake = parts[0][-|"websocket"| :];
	s$upgrades = s$upgrades || "websocket" in to_lower(parts[0]);

	if ( |parts| < 2 )
		return "";

	delete s$handshake;

	if ( s$upgrades )
		s$frames = Frames();
	else
		leave(c);

	return parts[1];
	}

function read_client(c: connection, s: Session, data: string)
	{
	if ( s?$handshake )
		data = read_handshake(c, s, data);
	else if ( ! s?$frames && begins_operation(data) )
		s$frames = Frames();

	if ( ! s?$frames || data == "" )
		return;

	for ( _, message in read_frames(s$frames, data) )
		{
		local operation = parse_operation(message);

		if ( operation$op == "" && may_be_foreign(c, s) )
			{
			leave(c);
			return;
			}

		if ( message$compressed )
			{
			add c$service["ROSBRIDGE"];
			ROS::blind(ROS::flow_of(c, s$is_orig), "rosbridge", "compressed",
			    "permessage-deflate");
			}

		# Messages that were under way would show the subscription anew.
		if ( operation$op == "unsubscribe" )
			s$joined = F;

		take_operation(c, s, operation, message$size);
		}
	}

event found(state: signature_state, data: string)
	{
	if ( ! state$conn?$rosbridge )
		begin_session(state$conn, Session($is_orig=state$is_orig, $handshake=""));
	}

hook ROS::recognise(c: connection, is_orig: bool, probe: ROS::Probe,
    data: string)
	{
	if ( data[0] != /[\x01\x02\x81\x82]/ )
		return;

	local from_client = begins_operation(data);

	if ( ! from_client && served !in data[:40] )
		return;

	begin_session(c, Session($is_orig=is_orig == from_client, $joined=T));
	break;
	}

event stream_deliver(c: connection, is_orig: bool, data: string)
	{
	if ( ! c?$rosbridge )
		return;

	if ( is_orig == c$rosbridge$is_orig )
		read_client(c, c$rosbridge, data);
	else
		read_server(c, c$rosbridge, data);
	}

event stream_undelivered(c: connection, is_orig: bool, seq: count, len: count)
	{
	if ( ! c?$rosbridge || is_orig != c$rosbridge$is_orig )
		return;

	delete c$rosbridge$handshake;
	delete c$rosbridge$frames;
	c$rosbridge$joined = T;
	}

# A message that looks like another protocol would be delivered a second time, as if from the wire.
hook WebSocket::configure_analyzer(c: connection, aid: count,
    config: WebSocket::AnalyzerConfig)
	{
	if ( c?$rosbridge && ! may_be_foreign(c, c$rosbridge) )
		config$use_dpd = F;
	}

event found_tls(state: signature_state, data: string)
	{
	ROS::blind(ROS::flow_of(state$conn, T), "rosbridge", "encrypted", "TLS");
	}
