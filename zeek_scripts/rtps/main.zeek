##! Finds RTPS, the wire protocol of DDS and ROS 2, and walks its submessages.
##!
##! Handing every datagram to a script would slow the whole sensor. So a
##! signature finds each RTPS connection, and only its port is delivered.

@load base/protocols/conn/removal-hooks
@load ./discovery
@load ./writers

module RTPS;

export {
	## The most UDP ports to deliver. Each is released with its last connection.
	const max_ports = 16384 &redef;

	## Raised by the signature for a connection's first RTPS datagram.
	global found: event(state: signature_state, data: string);
}

redef record connection += {
	# The port by which this connection's datagrams are delivered.
	rtps_port: port &optional;
};

# Submessage kinds, from section 9.4.5 of DDSI-RTPS and 7.3.7 of DDS-Security.
const PAD = 0x01;
const ACKNACK = 0x06;
const HEARTBEAT = 0x07;
const GAP = 0x08;
const INFO_TS = 0x09;
const INFO_SRC = 0x0c;
const INFO_DST = 0x0e;
const NACK_FRAG = 0x12;
const DATA = 0x15;
const DATA_FRAG = 0x16;
const SEC_BODY = 0x30;
const SEC_PREFIX = 0x31;

# The connections that need each learned port.
global port_users: table[port] of count;

event zeek_init()
	{
	# While nothing handles udp_contents, Zeek does not even look ports up.
	disable_event_group("RTPS::datagrams");
	}

function parse_datagram(c: connection, is_orig: bool, d: string)
	{
	local size = |d|;
	local prefix = d[8:20];
	local stamp = ROS::never;
	local addressee = 0; # where INFO_DST's prefix lies
	local key_id = 0; # where SEC_PREFIX's key id lies
	local at = 20;

	while ( at + 4 <= size )
		{
		local header = bytestring_to_count(d[at : at + 4], T);
		local kind = header & 0xff;
		local le = header & 0x100 != 0;
		local end = at + 4 + ( le ? header >> 16 : header >> 24 | header >> 8 & 0xff00 );

		if ( header < 0x10000 && kind != INFO_TS && kind != PAD )
			end = size;
		else if ( end > size )
			{
			if ( d[12:20] != "NDDSPING" && d[8:16] != "NDDSPING" )
				Reporter::conn_weird("rtps_truncated_submessage", c, "", "RTPS");

			return;
			}

		if ( kind == INFO_TS )
			{
			local seconds = bytestring_to_count(d[at + 4 : at + 8], le);

			if ( end < at + 12 || seconds == 0 || seconds == 0xffffffff )
				stamp = ROS::never;
			else
				stamp = double_to_time(seconds + bytestring_to_count(d[at + 8 : at + 12], le) /
				    4294967296.0);
			}
		else if ( kind == DATA || kind == DATA_FRAG )
			parse_data(c, is_orig, d, at, end, header, prefix, stamp);
		else if ( kind == INFO_DST )
			addressee = at + 4;
		else if ( kind == HEARTBEAT )
			count_heartbeat(prefix + d[at + 8 : at + 12], is_orig ? c$id$resp_h :
			    c$id$orig_h);
		else if ( kind < 0x80 )
			{
			if ( kind == NACK_FRAG
			    || ( kind == ACKNACK && lstrip(d[at + 24 : end - 4], "\x00") != "" ) )
				count_nack(d[addressee : addressee + 12] + d[at + 8 : at + 12], is_orig ?
				    c$id$orig_h : c$id$resp_h);
			else if ( kind == GAP )
				skip_numbers(prefix + d[at + 8 : at + 12], is_orig ? c$id$resp_h :
				    c$id$orig_h, d[at + 12 : end], le);
			else if ( kind == INFO_SRC && end >= at + 24 )
				prefix = d[at + 12 : at + 24];
			else if ( kind == SEC_PREFIX && end >= at + 12 )
				key_id = at + 8;
			else if ( kind == SEC_BODY )
				count_sealed(c, is_orig, prefix + ( key_id == 0 ? "\x00\x00\x00\x00" : d[
				    key_id : key_id + 4] ), end - at - 4);
			}

		at = end;
		}

	if ( at != size && d[8:16] != "NDDSPING" )
		Reporter::conn_weird("rtps_truncated_header", c, "", "RTPS");
	}

hook release_port(c: connection)
	{
	if ( --port_users[c$rtps_port] > 0 )
		return;

	delete port_users[c$rtps_port];
	delete udp_content_ports[c$rtps_port];
	}

event found(state: signature_state, data: string)
	{
	local c = state$conn;
	local flow = ROS::flow_of(c, state$is_orig);
	local to = c$id$resp_p;
	local from = c$id$orig_p;
	local delivered = to in udp_content_ports || from in udp_content_ports;

	add c$service["RTPS"];

	# A datagram to port 53 must not make us look at all DNS.
	local p = from in port_users || ( to !in port_users && to < 1024/udp ) ? from : to;

	if ( p !in port_users && |port_users| >= max_ports )
		ROS::limit_reached(flow, "rtps", "RTPS::max_ports");
	else if ( p in port_users || p !in udp_content_ports )
		{
		port_users[p] = p in port_users ? port_users[p] + 1 : 1;
		add udp_content_ports[p];
		c$rtps_port = p;
		Conn::register_removal_hook(c, release_port);
		}

	if ( ! delivered || |port_users| <= 1 )
		enable_event_group("RTPS::datagrams");

	if ( ! delivered )
		parse_datagram(c, state$is_orig, data);
	}

event udp_contents(u: connection, is_orig: bool, contents: string)
    &group="RTPS::datagrams"
	{
	if ( starts_with(contents, "RTPS") )
		parse_datagram(u, is_orig, contents);
	}
