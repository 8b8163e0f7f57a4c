##! Parses RTPS discovery, and tells the node that logs what it announces.

@load ./graph
@load ./names

module RTPS;

export {
	## The most announcements to remember, so that their copies are not parsed again.
	const max_recent_announcements = 20000 &redef;

	## The most entries to read of a parameter list.
	const max_parameters = 256 &redef;
}

# The built-in writers of discovery, plain and signed, and what each announces.
const announcers: table[string] of string = {
	["\x00\x01\x00\xc2"] = "participant",
	["\xff\x01\x01\xc2"] = "participant",
	["\x00\x00\x03\xc2"] = "publisher",
	["\xff\x00\x03\xc2"] = "publisher",
	["\x00\x00\x04\xc2"] = "subscriber",
	["\xff\x00\x04\xc2"] = "subscriber",
};

# Parameter ids, from section 9.6 of DDSI-RTPS.
const PID_SENTINEL = 0x01;
const PID_TOPIC_NAME = 0x05;
const PID_TYPE_NAME = 0x07;
const PID_DOMAIN_ID = 0x0f;
const PID_DEFAULT_UNICAST_LOCATOR = 0x31;
const PID_METATRAFFIC_UNICAST_LOCATOR = 0x32;
const PID_PARTICIPANT_GUID = 0x50;
const PID_ENDPOINT_GUID = 0x5a;
const PID_KEY_HASH = 0x70;
const PID_STATUS_INFO = 0x71;

const wanted = {
	PID_TOPIC_NAME,
	PID_TYPE_NAME,
	PID_DOMAIN_ID,
	PID_DEFAULT_UNICAST_LOCATOR,
	PID_METATRAFFIC_UNICAST_LOCATOR,
	PID_PARTICIPANT_GUID,
	PID_ENDPOINT_GUID,
	PID_KEY_HASH,
	PID_STATUS_INFO
};

# Each peer gets its own copy of an announcement. One a second is enough to know who is there.
const repeat_time = 1sec;

global recent: table[string] of time &write_expire=repeat_time;

# A payload under DDS-Security begins with the kind of cipher, AES-GCM, and not with its encoding.
function is_sealed(payload: string): bool
	{
	return ( payload[:4] == "\x00\x00\x00\x02" || payload[:4] == "\x00\x00\x00\x04" )
	    && |payload| >= 44
	    && bytestring_to_count(payload[20:24]) < 0x4000000;
	}

function is_repeat(digest: string): bool
	{
	if ( digest in recent && network_time() - recent[digest] < repeat_time )
		return T;

	if ( |recent| >= max_recent_announcements )
		clear_table(recent);

	recent[digest] = network_time();
	return F;
	}

# Returns where the parameter list at d[at] ends, which is past *end* if it is malformed.
function skip_parameters(d: string, at: count, end: count, le: bool): count
	{
	local left = max_parameters;

	while ( at + 4 <= end && --left > 0 )
		{
		if ( bytestring_to_count(d[at : at + 2], le) == PID_SENTINEL )
			return at + 4;

		at += 4 + bytestring_to_count(d[at + 2 : at + 4], le);
		}

	return end + 1;
	}

# The well-known ports are 7400 + 250 x domain, plus 10 + 2 x participant for unicast.
function domain_of_port(a: Announcement, p: count)
	{
	if ( ! a?$domain && p >= 7400 && p < 32768 )
		a$domain = ( p - 7400 ) / 250;
	}

function read_parameters(a: Announcement, d: string, at: count, le: bool): bool
	{
	local left = max_parameters;

	while ( at + 4 <= |d| && --left > 0 )
		{
		local header = bytestring_to_count(d[at : at + 4], le);
		local id = le ? header & 0xffff : header >> 16;
		local value = at + 4;
		at = value + ( le ? header >> 16 : header & 0xffff );

		if ( id !in wanted || at > |d| )
			{
			if ( id == PID_SENTINEL )
				return T;

			next;
			}

		if ( id == PID_TOPIC_NAME )
			a$topic = string_at(d[value:at], 0, le);
		else if ( id == PID_TYPE_NAME )
			a$msg_type = ros_type(string_at(d[value:at], 0, le));
		else if ( id == PID_KEY_HASH
		    || id == ( a$role == "participant" ? PID_PARTICIPANT_GUID : PID_ENDPOINT_GUID ) )
			a$guid = d[value:at];
		else if ( id == PID_STATUS_INFO )
			a$present = bytestring_to_count(d[value + 3 : value + 4]) & 3 == 0;
		else if ( id == PID_DOMAIN_ID )
			a$domain = bytestring_to_count(d[value : value + 4], le);
		else if ( ( id == PID_METATRAFFIC_UNICAST_LOCATOR || id ==
		    PID_DEFAULT_UNICAST_LOCATOR )
		    && at == value + 24 )
			{
			local family = bytestring_to_count(d[value : value + 4], le);

			if ( family != 1 && family != 2 )
				next;

			a$addresses += family == 1 ? raw_bytes_to_v4_addr(d[value + 20 : at]) :
			    raw_bytes_to_v6_addr(d[value + 8 : at]);

			if ( id == PID_METATRAFFIC_UNICAST_LOCATOR )
				domain_of_port(a, bytestring_to_count(d[value + 4 : value + 8], le));
			}

		# The rest of an endpoint's list is its quality of service.
		if ( a$msg_type != "" && a$topic != "" && a$guid != "" )
			return T;
		}

	return F;
	}

function parse_announcement(c: connection, is_orig: bool, announcer: string,
    qos: string, qos_le: bool, payload: string)
	{
	if ( is_repeat(sha1_hash(cat(is_orig ? c$id$orig_h : c$id$resp_h) + announcer + qos +
	    payload)) )
		return;

	local a = Announcement($ts=network_time(), $flow=ROS::flow_of(c, is_orig),
	    $sender=announcer[:12], $role=announcers[announcer[12:]]);

	if ( qos != "" )
		read_parameters(a, qos, 0, qos_le);

	if ( is_sealed(payload) )
		return;

	local whole = payload == ""
	    || read_parameters(a, payload, 4, bytestring_to_count(payload[1:2]) & 1 == 1);

	if ( |a$guid| != 16 || ( a$present && ( ! whole || payload == "" ) ) )
		{
		Reporter::conn_weird("rtps_malformed_announcement", c, "", "RTPS");
		return;
		}

	if ( a$role == "participant" && a$flow$dst_port % 250 == 7400 % 250 )
		domain_of_port(a, a$flow$dst_port);

	if ( Cluster::is_enabled() )
		Cluster::publish(Cluster::manager_topic, announced, a);
	else
		event announced(a);
	}
