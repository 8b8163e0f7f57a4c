##! ROS 1 nodes that are shut down, or whose names are taken.

@load ../calls
@load ../graph
@load ../streams
@load ./main

module ROS;

export {
	## The most ROS 1 nodes that are remembered.
	const max_nodes = 20000 &redef;

	## A ROS 1 node is forgotten this long after it last registered or published.
	const node_expiry = 7day &redef;

	## Hosts that may shut nodes down, such as an operator's console.
	option shutdown_hosts: set[subnet] = {};

	## Begins the notice that the source of *flow* has taken the name of a *node* on *victim*.
	global takeover_row: function(flow: Flow, protocol: string, node: string,
	    victim: addr): NoticeInfo;
}

type Registration: record {
	flow: Flow;
	uri: string;
};

# Names are unique under one master only: each robot may have its own.
global registrations: table[addr, count, string] of Registration
    &write_expire=node_expiry;
# When a node was last seen to publish, by host and name.
global publishing: table[addr, string] of time &write_expire=1min;
# The latest newcomer, by master and name. Before Noetic, a master does not say which node it ends.
global replacements: table[addr, string] of GraphInfo &write_expire=node_expiry;

# A node that has published within this time is running.
const running_time = 2sec;

function takeover_row(flow: Flow, protocol: string, node: string, victim: addr)
    : NoticeInfo
	{
	local n = notice_row(Node_Taken_Over, flow, protocol, fmt(
	    "%s has taken the name of a node that was running on %s", flow$src,
	    victim));
	n$node = node;
	n$victim = victim;
	return n;
	}

function report_takeover(flow: Flow, node: string, victim: addr)
	{
	report_notice(takeover_row(flow, "xmlrpc", node, victim));
	}

hook examine_stream(rec: StreamInfo)
	{
	if ( rec$protocol != "tcpros" || rec$node == "" )
		return;

	if ( |publishing| < max_nodes || [rec$src, rec$node] in publishing )
		publishing[rec$src, rec$node] = rec$last;
	}

hook examine_graph(rec: GraphInfo) &priority=5
	{
	if ( rec$protocol != "xmlrpc" || ! rec$present )
		return;

	# A node on the master's own host registers where no tap sees it.
	local holder = rec$dst;

	if ( [rec$dst, rec$dst_port, rec$node] in registrations )
		{
		local known = registrations[rec$dst, rec$dst_port, rec$node];
		if ( known$uri == rec$endpoint )
			return;

		holder = known$flow$src;
		}
	else if ( |registrations| >= max_nodes )
		{
		limit_reached(rec$flow, rec$protocol, "ROS::max_nodes");
		clear_table(registrations);
		}

	if ( |replacements| >= max_nodes )
		clear_table(replacements);

	registrations[rec$dst, rec$dst_port, rec$node] = Registration($flow=rec$flow,
	    $uri=rec$endpoint);
	replacements[rec$dst, rec$node] = rec;
	replacements[rec$dst, ""] = rec;

	if ( holder != rec$src
	    && [holder, rec$node] in publishing
	    && rec$ts - publishing[holder, rec$node] < running_time )
		report_takeover(rec$flow, rec$node, holder);
	}

hook examine_call(rec: CallInfo)
	{
	if ( rec$effect != "shutdown" )
		return;

	if ( rec$replaced && [rec$src, ""] in replacements )
		{
		# The master ends the old node on behalf of whoever registered last.
		rec$effect = "register";

		# It may try for minutes. If the latest to be seen is the one it ends, the newcomer is on its own host.
		if ( [rec$src, rec$topic] !in replacements )
			{
			report_takeover(rec$flow, rec$topic, rec$dst);
			return;
			}

		local latest = replacements[rec$src, rec$topic];

		if ( latest$src == rec$dst
		    && fmt(":%d/", rec$dst_port) in latest$endpoint + "/" )
			report_takeover(rec$flow, latest$node, rec$dst);
		else if ( latest$src != rec$dst
		    && ( rec$topic != "" || apart(rec$ts, latest$ts) < running_time ) )
			report_takeover(latest$flow, latest$node, rec$dst);
		}
	else if ( rec$src !in shutdown_hosts )
		{
		local n = notice_row(Shutdown_Call, rec$flow, rec$protocol, fmt(
		    "%s told a node on %s to shut down", rec$src, rec$dst));
		n$node = rec$node;
		n$victim = rec$dst;
		report_notice(n);
		}
	}
