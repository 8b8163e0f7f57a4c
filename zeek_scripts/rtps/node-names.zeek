##! Parses ros_discovery_info, in which each ROS 2 participant names its nodes.

@load ./discovery

module RTPS;

# Reads rmw_dds_common/msg/ParticipantEntitiesInfo: a GID, and for each node its
# namespace, its name, and the GIDs of its readers and of its writers.
function parse_node_names(c: connection, flow: ROS::Flow, guid: string,
    d: string)
	{
	if ( |d| < 24 || is_repeat(sha1_hash(d)) )
		return;

	local le = d[1] == "\x01";
	# A GID had 24 bytes until ROS 2 Iron, the last eight of them zeros.
	local gid_size = d[20:28] == "\x00\x00\x00\x00\x00\x00\x00\x00" ? 24 : 16;
	local left = bytestring_to_count(d[4 + gid_size : 8 + gid_size], le);
	local at = 8 + gid_size;
	local nodes: table[string] of vector of string;

	while ( left > 0 && at < |d| )
		{
		--left;
		local space = string_at(d, at, le);
		at += ( bytestring_to_count(d[at : at + 4], le) + 7 ) / 4 * 4;
		local name = ROS::printable(rstrip(space, "/") + "/" + string_at(d, at, le));
		at += ( bytestring_to_count(d[at : at + 4], le) + 7 ) / 4 * 4;
		nodes[name] = vector();

		for ( list in vector("readers", "writers") )
			{
			local end = at + 4 + gid_size * bytestring_to_count(d[at : at + 4], le);
			at += 4;

			while ( at < end && at < |d| )
				{
				nodes[name] += d[at + 12 : at + 16];
				at += gid_size;
				}
			}
		}

	if ( left > 0 || at > |d| )
		Reporter::conn_weird("rtps_malformed_node_names", c, "", "RTPS");
	else if ( Cluster::is_enabled() )
		Cluster::publish(Cluster::manager_topic, nodes_named, flow, guid[:12], nodes);
	else
		event nodes_named(flow, guid[:12], nodes);
	}
