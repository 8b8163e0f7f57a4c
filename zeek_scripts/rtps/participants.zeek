##! What discovery has told of each DDS participant: it names streams, and makes the graph.

@load ../blind
@load ../calls
@load ../graph
@load ../streams
@load ../notices
@load ./names

module RTPS;

export {
	## The most participants to remember. Those whose data has been seen are kept before others.
	const max_participants = 10000 &redef;

	## The most endpoints to remember, of all participants together.
	const max_endpoints = 200000 &redef;

	## The most endpoints to remember of one participant.
	const max_endpoints_per_participant = 8192 &redef;

	## The most addresses, and the most node names, to remember of one participant.
	const max_per_participant = 256 &redef;

	## A participant and its names are forgotten after this long in silence.
	const participant_expiry = 1hr &redef;

	## What one discovery message says.
	type Announcement: record {
		ts: time;
		flow: ROS::Flow;
		## The GUID prefix of the participant that sent it.
		sender: string;
		## participant, publisher or subscriber.
		role: string;
		## The GUID of what it is about.
		guid: string &default="";
		## False in a disposal.
		present: bool &default=T;
		topic: string &default="";
		msg_type: string &default="";
		domain: count &optional;
		## Where a participant says that it can be reached.
		addresses: vector of addr;
	};

	## Carries an announcement to the node that logs.
	global announced: event(a: Announcement);

	## Carries the entity ids of each ROS 2 node in a participant to the node that logs.
	global nodes_named: event(flow: ROS::Flow, prefix: string, nodes: table[string] of
	    vector of string);
}

type Participant: record {
	prefix: string;
	# Its host is the source.
	flow: ROS::Flow;
	since: time;
	heard: time;
	present: bool &default=F;
	# Whether data of its writers has been seen.
	active: bool &default=F;
	domain: count &optional;
	addresses: set[addr];
	# Both by entity id.
	endpoints: table[string] of Announcement;
	owners: table[string] of string;
	nodes: set[string];
};

# Lets the notices see that a participant was heard, or that it or an endpoint is said to be gone.
global heard_from: hook(p: Participant, flow: ROS::Flow, ts: time,
    entity: string);
global disposed: hook(p: Participant, a: Announcement);

global endpoint_count = 0;

function expire_participant(t: table[string] of Participant, prefix: string)
    : interval
	{
	endpoint_count -= |t[prefix]$endpoints| + |t[prefix]$owners|;
	return 0sec;
	}

global participants: table[string] of Participant
    &read_expire=participant_expiry &expire_func=expire_participant;

# Discovery servers and routers, which speak for others.
global relays: set[addr] &write_expire=participant_expiry;

# A node's name follows the announcement of its endpoints within this time.
const name_wait = 250msec;
# After this long a silence, a participant may turn up at a new address.
const moved_time = 10sec;

# Keeps half of the room: first for participants that send data, then for those on quiet hosts.
function forget_participants()
	{
	local crowd: table[addr] of count &default=0;
	local kept: table[string] of Participant;
	endpoint_count = 0;

	for ( _, p in participants )
		++crowd[p$flow$src];

	for ( _, first_round in vector(T, F) )
		for ( prefix, p in participants )
			{
			local quiet = crowd[p$flow$src] <= ROS::flood_participants_per_host;
			local size = |p$endpoints| + |p$owners|;

			if ( p$active != first_round
			    || ! ( quiet || p$heard - p$since > ROS::slice_duration )
			    || |kept| >= max_participants / 2
			    || endpoint_count + size > max_endpoints / 2 )
				next;

			kept[prefix] = p;
			endpoint_count += size;
			}

	clear_table(participants);
	participants += kept;
	}

function participant_of(prefix: string, flow: ROS::Flow, ts: time): Participant
	{
	if ( |participants| >= max_participants || endpoint_count >= max_endpoints )
		{
		ROS::limit_reached(flow, "rtps", endpoint_count >= max_endpoints ?
		    "RTPS::max_endpoints" : "RTPS::max_participants");
		forget_participants();
		}

	if ( prefix !in participants )
		participants[prefix] = Participant($prefix=prefix, $flow=flow, $since=ts,
		    $heard=ts);

	return participants[prefix];
	}

function node_of(p: Participant, entity: string): string
	{
	if ( entity in p$owners )
		return p$owners[entity];

	if ( |p$nodes| == 1 )
		for ( name in p$nodes )
			return name;

	return "";
	}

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

hook heard_from(p: Participant, flow: ROS::Flow, ts: time, entity: string)
    &priority=-5
	{
	if ( ts > p$heard && ( |p$addresses| == 0 || flow$src in p$addresses ) )
		p$heard = ts;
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

# In a cluster's workers, which know no names, any writer may be one.
function may_be_client(guid: string): bool
	{
	if ( guid[:12] !in participants )
		return T;

	local endpoints = participants[guid[:12]]$endpoints;
	return guid[12:] !in endpoints || is_request(endpoints[guid[12:]]$topic);
	}

function report_requests(rec: ROS::StreamInfo)
	{
	for ( _, request in rec$requests )
		{
		local call = ROS::service_row(rec$flow, "rtps", rec$topic);
		call$ts = rec$last;
		call$node = rec$node;

		if ( rec?$domain )
			call$domain = rec$domain;

		if ( "parameter" in call$method
		    && call$method != "list_parameters"
		    && parameter_name(request) != "" )
			call$topic = parameter_name(request);

		ROS::report_call(call);
		}
	}

hook ROS::examine_stream(rec: ROS::StreamInfo) &priority=5
	{
	if ( rec$protocol != "rtps" )
		return;

	local guid = hexstr_to_bytestring(rec$writer);

	if ( guid[:12] !in participants )
		return;

	local p = participants[guid[:12]];
	local entity = guid[12:];
	p$active = T;
	rec$node = node_of(p, entity);

	if ( p?$domain )
		rec$domain = p$domain;

	if ( entity in p$endpoints )
		{
		local known = p$endpoints[entity];
		rec$topic = ros_topic(known$topic);
		rec$msg_type = known$msg_type;

		if ( is_request(known$topic) )
			report_requests(rec);
		}
	else if ( rec$reader[:12] in participants
	    && rec$reader[12:] in participants[rec$reader[:12]]$endpoints )
		{
		# The tap has lost the writer's one announcement, but its reader takes the same topic.
		local reader = participants[rec$reader[:12]]$endpoints[rec$reader[12:]];
		rec$topic = ros_topic(reader$topic);
		rec$msg_type = reader$msg_type;
		}

	if ( rec$messages > 0 )
		hook heard_from(p, rec$flow, rec$last, entity);
	}

hook ROS::own_addresses(rec: ROS::StreamInfo, addresses: set[addr])
	{
	local prefix = rec$protocol == "rtps" ? hexstr_to_bytestring(rec$writer[:24]) : "";

	if ( prefix in participants )
		addresses += participants[prefix]$addresses;
	}

hook ROS::examine_notice(rec: ROS::NoticeInfo)
	{
	local guid = rec$protocol == "rtps" && rec?$writer ? hexstr_to_bytestring(
	    rec$writer) : "";

	if ( guid[:12] !in participants )
		return;

	local p = participants[guid[:12]];
	rec$node = node_of(p, guid[12:]);

	if ( p?$domain )
		rec$domain = p$domain;

	if ( guid[12:] in p$endpoints )
		rec$topic = ros_topic(p$endpoints[guid[12:]]$topic);
	}
