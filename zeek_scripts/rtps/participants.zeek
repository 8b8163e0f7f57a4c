##! What discovery has told of each DDS participant.

@load ../blind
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

# Lets the notices see that a participant was heard.
global heard_from: hook(p: Participant, flow: ROS::Flow, ts: time,
    entity: string);

global endpoint_count = 0;

function expire_participant(t: table[string] of Participant, prefix: string)
    : interval
	{
	endpoint_count -= |t[prefix]$endpoints| + |t[prefix]$owners|;
	return 0sec;
	}

global participants: table[string] of Participant
    &read_expire=participant_expiry &expire_func=expire_participant;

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

hook heard_from(p: Participant, flow: ROS::Flow, ts: time, entity: string)
    &priority=-5
	{
	if ( ts > p$heard && ( |p$addresses| == 0 || flow$src in p$addresses ) )
		p$heard = ts;
	}

# In a cluster's workers, which know no names, any writer may be one.
function may_be_client(guid: string): bool
	{
	if ( guid[:12] !in participants )
		return T;

	local endpoints = participants[guid[:12]]$endpoints;
	return guid[12:] !in endpoints || is_request(endpoints[guid[12:]]$topic);
	}
