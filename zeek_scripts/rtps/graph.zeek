##! Turns what discovery announces into participants, and into rows of ros_graph.log.

@load ../graph
@load ./participants

module RTPS;

export {
	## Carries an announcement to the node that logs.
	global announced: event(a: Announcement);

	## Carries the entity ids of each ROS 2 node in a participant to the node that logs.
	global nodes_named: event(flow: ROS::Flow, prefix: string, nodes: table[string] of
	    vector of string);
}

# Lets the notices see that a participant or an endpoint is said to be gone.
global disposed: hook(p: Participant, a: Announcement);

# Discovery servers and routers, which speak for others.
global relays: set[addr] &write_expire=participant_expiry;

# A node's name follows the announcement of its endpoints within this time.
const name_wait = 250msec;
# After this long a silence, a participant may turn up at a new address.
const moved_time = 10sec;

function report(p: Participant, a: Announcement, present: bool, ts: time,
    node: string)
	{
	local role = a$role;

	# A service has two topics. The request's stands for both.
	if ( is_reply(a$topic) )
		return;

	if ( is_request(a$topic) )
		role = role == "publisher" ? "client" : "service";

	local rec = ROS::graph_row(a$flow, "rtps", role, present, bytestring_to_hexstr(
	    a$guid));
	rec$ts = ts;
	rec$node = node;
	rec$topic = ros_topic(a$topic);
	rec$msg_type = a$msg_type;

	if ( p?$domain )
		rec$domain = p$domain;

	ROS::report_graph(rec);
	}

event endpoint_settled(p: Participant, a: Announcement, present: bool, ts: time)
	{
	report(p, a, present, ts, node_of(p, a$guid[12:]));
	}

# Arrivals wait for their node's name. Departures wait too, to keep the order.
function report_soon(p: Participant, a: Announcement, present: bool, ts: time)
	{
	if ( zeek_is_terminating() )
		event endpoint_settled(p, a, present, ts);
	else
		schedule name_wait { endpoint_settled(p, a, present, ts) };
	}

# The names stay, for the last slices and in case the disposal is forged.
function dispose(p: Participant, a: Announcement)
	{
	hook disposed(p, a);

	if ( a$role != "participant" )
		{
		if ( a$guid[12:] in p$endpoints && p$endpoints[a$guid[12:]]$present )
			{
			p$endpoints[a$guid[12:]]$present = F;
			report_soon(p, p$endpoints[a$guid[12:]], F, a$ts);
			}

		return;
		}

	for ( _, known in p$endpoints )
		if ( known$present )
			{
			known$present = F;
			report_soon(p, known, F, a$ts);
			}

	if ( p$present )
		report_soon(p, Announcement($ts=a$ts, $flow=p$flow, $sender=p$prefix,
		    $role=a$role, $guid=a$guid), F, a$ts);

	p$present = F;
	}

# What a discovery server passes on belongs to the participant's own host.
function at_home(a: Announcement, home: addr): ROS::Flow
	{
	local flow = copy(a$flow);
	flow$src = home;
	flow$src_port = 0;
	flow$src_mac = "";
	return flow;
	}

function add_participant(p: Participant, a: Announcement, relayed: bool)
	{
	# Only the participant may add to its addresses, or anyone could pass for it.
	if ( |p$addresses| == 0
	    || a$flow$src in p$addresses
	    || relayed
	    || a$ts - p$heard > moved_time )
		{
		for ( _, address in a$addresses )
			if ( |p$addresses| < max_per_participant )
				add p$addresses[address];

		if ( ! relayed && |p$addresses| < max_per_participant )
			add p$addresses[a$flow$src];

		if ( a?$domain )
			p$domain = a$domain;
		}

	if ( p$present )
		return;

	if ( relayed && |a$addresses| > 0 )
		a$flow = at_home(a, a$addresses[0]);

	p$flow = a$flow;
	p$present = T;

	if ( ! ROS::is_participant_flood(a$flow, "rtps", relayed ? "" : cat(
	    a$flow$src_port)) )
		report(p, a, T, a$ts, "");
	}

function add_endpoint(p: Participant, a: Announcement, relayed: bool)
	{
	local entity = a$guid[12:];

	if ( entity in p$endpoints && p$endpoints[entity]$present )
		return;

	local flood = ROS::is_endpoint_flood(a$flow, "rtps");

	if ( entity !in p$endpoints )
		{
		# A long-lived process makes and ends endpoints without end.
		if ( |p$endpoints| >= max_endpoints_per_participant && ! flood )
			{
			local live: table[string] of Announcement;

			for ( id, known in p$endpoints )
				if ( known$present && |live| < max_endpoints_per_participant * 3 / 4 )
					live[id] = known;

			endpoint_count -= |p$endpoints| - |live|;
			p$endpoints = live;
			ROS::limit_reached(a$flow, "rtps", "RTPS::max_endpoints_per_participant");
			}

		if ( |p$endpoints| >= max_endpoints_per_participant )
			return;

		++endpoint_count;
		}

	if ( relayed )
		a$flow = at_home(a, p$flow$src);

	p$endpoints[entity] = a;

	if ( ! flood )
		report_soon(p, a, T, a$ts);
	}

event announced(a: Announcement)
	{
	local prefix = a$guid[:12];
	local relayed = a$sender != prefix;

	if ( ! a$present )
		{
		if ( prefix in participants )
			dispose(participants[prefix], a);

		return;
		}

	local p = participant_of(prefix, a$flow, a$ts);
	local flow = a$flow;

	if ( relayed && |relays| < max_participants )
		add relays[flow$src];

	if ( a$role == "participant" )
		add_participant(p, a, relayed);
	else
		add_endpoint(p, a, relayed);

	if ( ! relayed )
		hook heard_from(p, flow, a$ts, "");
	}

event nodes_named(flow: ROS::Flow, prefix: string, nodes: table[string] of
    vector of string)
	{
	local p = participant_of(prefix, flow, network_time());

	for ( name, entities in nodes )
		{
		if ( name !in p$nodes && |p$nodes| < max_per_participant )
			{
			add p$nodes[name];
			report(p, Announcement($ts=network_time(), $flow=flow, $sender=prefix,
			    $role="participant", $guid=prefix + PARTICIPANT), T,
			    network_time(), name);
			}

		for ( _, entity in entities )
			if ( entity !in p$owners && |p$owners| < max_endpoints_per_participant )
				{
				p$owners[entity] = name;
				++endpoint_count;
				}
		}
	}
