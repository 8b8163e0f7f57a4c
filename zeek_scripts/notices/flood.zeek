##! Participants, nodes or endpoints that appear faster than robots start.

@load ../graph
@load ./main
@load ./nodes

module ROS;

export {
	## The time in which newcomers are counted.
	const flood_window = 10sec &redef;

	## New DDS participants from one UDP socket, or ROS 1 nodes with one URI. A
	## real process has one or a few.
	option flood_participants_per_socket = 50;

	## New DDS participants or ROS 1 nodes on one host.
	option flood_participants_per_host = 250;

	## New DDS participants behind one MAC, which may be a whole fleet's router.
	option flood_participants_per_mac = 5000;

	## New publishers, subscribers and services on one host.
	option flood_endpoints_per_host = 10000;

	## The most senders whose newcomers are counted in one window.
	const max_flood_counters = 50000 &redef;

	## Counts a new participant or node, and tells whether it is part of a flood.
	##
	## socket: Its port or URI, or empty if a discovery server announced it.
	global is_participant_flood: function(flow: Flow, protocol: string,
	    socket: string): bool;

	## Counts a new endpoint, and tells whether it is part of a flood.
	global is_endpoint_flood: function(flow: Flow, protocol: string): bool;
}

type Newcomers: record {
	since: time;
	n: count &default=0;
	# A flood that goes on into the next window is still one.
	flooding: bool &default=F;
	noticed: time &default=never;
};

global newcomers: table[string] of Newcomers &read_expire=2 * flood_window;

function exceeds(key: string, threshold: count, what: string, flow: Flow,
    protocol: string): bool
	{
	local now = network_time();

	if ( key !in newcomers )
		{
		if ( |newcomers| >= max_flood_counters )
			{
			limit_reached(flow, protocol, "ROS::max_flood_counters");
			clear_table(newcomers);
			}

		newcomers[key] = Newcomers($since=now);
		}

	local counter = newcomers[key];

	if ( now - counter$since > flood_window )
		{
		counter$flooding = counter$n > threshold && now - counter$since < flood_window + 1sec;
		counter$since = now;
		counter$n = 0;
		}

	if ( ++counter$n <= threshold && ! counter$flooding )
		return F;

	if ( now - counter$noticed >= notice_interval )
		{
		counter$noticed = now;
		report_notice(notice_row(Discovery_Flood, flow, protocol, fmt(
		    "More than %d new %s in %d s", threshold, what,
		    double_to_count(flood_window / 1sec))));
		}

	return T;
	}

function is_participant_flood(flow: Flow, protocol: string, socket: string)
    : bool
	{
	local by_mac = exceeds(flow$src_mac, flood_participants_per_mac,
	    "participants from one MAC", flow, protocol);

	return by_mac
	    || exceeds(cat(flow$src), flood_participants_per_host, "participants on one host", flow, protocol)
	    || ( socket != "" && exceeds(cat(flow$src, " ", socket), flood_participants_per_socket, "participants from one socket", flow, protocol) );
	}

function is_endpoint_flood(flow: Flow, protocol: string): bool
	{
	return exceeds(cat(flow$src, " endpoints"), flood_endpoints_per_host,
	    "endpoints on one host", flow, protocol);
	}

hook examine_graph(rec: GraphInfo) &priority=10
	{
	# RTPS is counted before its rows are made.
	if ( rec$protocol == "rtps" || ! rec$present )
		return;

	if ( rec$protocol == "xmlrpc"
	    && [rec$dst, rec$dst_port, rec$node] !in registrations
	    && is_participant_flood(rec$flow, rec$protocol, rec$endpoint) )
		break;

	if ( is_endpoint_flood(rec$flow, rec$protocol) )
		break;
	}
