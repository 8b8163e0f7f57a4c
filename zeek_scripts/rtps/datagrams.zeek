##! Walks the submessages of an RTPS datagram.

@load ./discovery
@load ./fragments
@load ./node-names
@load ./writers

module RTPS;

# Submessage kinds, from section 9.4.5 of DDSI-RTPS and 7.3.7 of DDS-Security.
const PAD = 0x01;
const ACKNACK = 0x06;
const HEARTBEAT = 0x07;
const GAP = 0x08;
const INFO_TS = 0x09;
const INFO_SRC = 0x0c;
const INFO_DST = 0x0e;
const NACK_FRAG = 0x12;
const HEARTBEAT_FRAG = 0x13;
const DATA = 0x15;
const DATA_FRAG = 0x16;
const SEC_BODY = "\x30";
const SEC_PREFIX = 0x31;
const SRTPS_PREFIX = 0x33;
const VENDOR_SPECIFIC = 0x80;

const INLINE_QOS = 0x200;
const DATA_OR_KEY = 0x400;

# The kind of a built-in or a vendor's own entity has one of its two top bits set.
const user_entity = /...[\x00-\x3f]/s;

# Tells that the DATA in d[at:end] came in a datagram of the same size as the one before.
global steady: hook(c: connection, is_orig: bool, d: string, at: count,
    end: count, path: Path);

# *both* is a stamp's seconds and, above them, its fraction.
function stamp_of(both: count): time
	{
	local seconds = both & 0xffffffff;
	return seconds % 0xffffffff == 0 ? ROS::never : ROS::never + ( seconds + (
	    both >> 32 ) / 4294967296.0 ) * 1sec;
	}

# Handles the DATA or DATA_FRAG in d[at:end], whose first eight bytes are *header*.
function parse_data(c: connection, is_orig: bool, d: string, at: count,
    end: count, header: count, le: bool, prefix: string, stamp: time,
    addressee: count)
	{
	local qos = at + 8 + ( le ? header >> 48 : bytestring_to_count(d[at + 6 : at + 8]) );
	local start = ( header & INLINE_QOS ) == 0 ? qos : skip_parameters(d, qos, end,
	    le);
	local fragmented = ( header & 0xff ) == DATA_FRAG;

	if ( start > end || qos < at + ( fragmented ? 36 : 24 ) )
		{
		Reporter::conn_weird("rtps_malformed_data", c, "", "RTPS");
		return;
		}

	local entity = d[at + 12 : at + 16];
	local guid = prefix + entity;
	# The lower half is enough: at 1 kHz it lasts seven weeks, and then counting begins anew.
	local number = bytestring_to_count(d[at + 20 : at + 24], le);
	local payload = d[start:end];

	if ( entity != user_entity )
		{
		if ( entity !in announcers )
			return;

		if ( fragmented )
			payload = reassemble(c, d[at + 24 : at + 36], le, guid, number, payload);

		if ( payload != "" || ! fragmented )
			parse_announcement(c, is_orig, guid, d[qos:start], le, payload);

		return;
		}

	# The flag means data in a DATA, and a bare key in a DATA_FRAG. Without data,
	# it only disposes of an instance, but it still takes a number.
	if ( ( ( header & DATA_OR_KEY ) != 0 ) == fragmented )
		{
		skip_range(guid, is_orig ? c$id$resp_h : c$id$orig_h, number, number + 1);
		return;
		}

	local path = path_of(c, is_orig, guid, payload);

	if ( addressee != 0 && path$meter$reader == "" && d[at + 11] != "\x00" )
		path$meter$reader = d[addressee : addressee + 12] + d[at + 8 : at + 12];

	if ( fragmented )
		take_message(path, number, bytestring_to_count(d[at + 32 : at + 36], le),
		    network_time(), stamp, bytestring_to_count(d[at + 24 : at +
		    28], le), payload);
	else
		take_message(path, number, |payload|, network_time(), stamp, 1, payload);

	if ( path$writer$names_nodes )
		parse_node_names(c, path$meter$flow, guid, fragmented ? reassemble(c, d[at + 24 : at
		    + 36], le, guid, number, payload) : payload);
	else if ( path$size == |d| && ! fragmented )
		hook steady(c, is_orig, d, at, end, path);

	path$size = |d|;
	}

# The submessages that are too rare to matter for speed. Returns the sender's GUID prefix.
function parse_other(c: connection, is_orig: bool, d: string, at: count,
    end: count, prefix: string, addressee: count): string
	{
	local kind = bytestring_to_count(d[at]);
	local entity = d[at + 8 : at + 12];

	if ( kind == ACKNACK || kind == NACK_FRAG )
		count_answer(d[addressee : addressee + 12] + entity, prefix + d[at + 4 : at + 8],
		    is_orig ? c$id$orig_h : c$id$resp_h, kind == NACK_FRAG
		    || lstrip(d[at + 24 : end - 4], "\x00") != "");
	else if ( kind == GAP )
		skip_numbers(prefix + entity, is_orig ? c$id$resp_h : c$id$orig_h, d[at + 12 :
		    end], bytestring_to_count(d[at + 1]) % 2 == 1);
	else if ( kind == INFO_SRC && end >= at + 24 )
		return d[at + 12 : at + 24];
	else if ( kind == SEC_PREFIX || kind == SRTPS_PREFIX )
		{
		# A body that is only signed follows as plain submessages.
		local body = d[end : end + 8];

		if ( body[:1] == SEC_BODY && end >= at + 12 )
			count_sealed(c, is_orig, prefix + entity, bytestring_to_count(body[4:]));
		}

	return prefix;
	}

function parse_datagram(c: connection, is_orig: bool, d: string)
	{
	local size = |d|;
	local prefix = d[8:20];
	local stamp = ROS::never;
	local addressee = 0; # where INFO_DST's prefix lies
	local at = 20;

	while ( at < size )
		{
		# Kind, flags and length, and with them the next four bytes, which DATA needs.
		local header = bytestring_to_count(d[at : at + 8], T);
		local kind = header & 0xff;
		local le = ( header & 0x100 ) != 0;
		local length = le ? ( header >> 16 ) & 0xffff : bytestring_to_count(d[at + 2 : at +
		    4]);
		local end = at + length + 4;

		if ( end > size )
			{
			if ( d[8:16] != "NDDSPING" )
				Reporter::conn_weird("rtps_truncated_submessage", c, "", "RTPS");

			return;
			}

		if ( length == 0 && kind != INFO_TS && kind != PAD )
			end = size;

		if ( kind >= DATA )
			{
			if ( kind <= DATA_FRAG )
				parse_data(c, is_orig, d, at, end, header, le, prefix, stamp, addressee);
			else if ( kind < VENDOR_SPECIFIC )
				parse_other(c, is_orig, d, at, end, prefix, addressee);
			}
		else if ( kind == INFO_DST )
			addressee = at + 4;
		else if ( kind == INFO_TS )
			{
			local both = length < 8 ? 0 : bytestring_to_count(d[at + 4 : at + 12], le);
			stamp = stamp_of(le ? both : ( both << 32 ) | ( both >> 32 ));
			}
		else if ( kind == HEARTBEAT )
			count_heartbeat(prefix + d[at + 8 : at + 12], c, is_orig);
		else if ( kind != HEARTBEAT_FRAG )
			prefix = parse_other(c, is_orig, d, at, end, prefix, addressee);

		at = end;
		}
	}
