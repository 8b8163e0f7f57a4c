##! How ROS 2 spells its names in DDS.

@load ../main

module RTPS;

# The last four bytes of a participant's own GUID.
const PARTICIPANT = "\x00\x00\x01\xc1";

function is_request(dds_topic: string): bool
	{
	return starts_with(dds_topic, "rq/") && ends_with(dds_topic, "Request");
	}

function is_reply(dds_topic: string): bool
	{
	return starts_with(dds_topic, "rr/") && ends_with(dds_topic, "Reply");
	}

# rt/scan is /scan, and rq/resetRequest and rr/resetReply are /reset. Plain DDS names stay.
function ros_topic(dds_topic: string): string
	{
	if ( starts_with(dds_topic, "rt/") )
		return dds_topic[2:];

	if ( is_request(dds_topic) )
		return dds_topic[2 : -7];

	return is_reply(dds_topic) ? dds_topic[2 : -5] : dds_topic;
	}

# sensor_msgs::msg::dds_::LaserScan_ is sensor_msgs/msg/LaserScan.
function ros_type(dds_type: string): string
	{
	if ( "::dds_::" !in dds_type || ! ends_with(dds_type, "_") )
		return dds_type;

	return subst_string(subst_string(dds_type[: -1], "::dds_::", "/"), "::", "/");
	}

# Reads the CDR string whose length lies at d[at].
function string_at(d: string, at: count, le: bool): string
	{
	return ROS::printable(rstrip(d[at + 4 : at + 4 + bytestring_to_count(d[at : at + 4],
	    le)], "\x00"));
	}

# The first parameter that a request names. Its value is never read.
function parameter_name(request: string): string
	{
	local le = request[1:2] == "\x01";

	# Cyclone puts 16 bytes of its own before the request.
	for ( _, at in vector(4, 20) )
		{
		local names = bytestring_to_count(request[at : at + 4], le);
		local size = bytestring_to_count(request[at + 4 : at + 8], le);

		if ( names > 0
		    && names < 0x10000
		    && request[at + 8 : at + 8 + size] == /[[:graph:]]+\x00/ )
			return string_at(request, at + 4, le);
		}

	return "";
	}
