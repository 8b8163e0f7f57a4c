##! A ROS 2 node's name, taken by another host while the node runs.
##!
##! Names need not be unique, and a fleet's robots share them. So a namesake is
##! suspect only when it joins a settled node in sending one topic to one host,
##! and nothing shows that it is another robot.

@load ./participants

module RTPS;

export {
	## Hosts that take the same topics from many robots with the same node names.
	option fleet_consoles: set[subnet] = {};

	## Topics that any node may send to any host.
	option common_topics: set[string] = {
		"/diagnostics",
		"/parameter_events",
		"/rosout",
		"ros_discovery_info"
	};

	## The most combinations of a node, a topic and a receiver to remember,
	## and of a node and a host.
	const max_voices = 50000 &redef;

	## One is forgotten after this long in silence.
	const voice_expiry = 1day &redef;
}

type Speaker: record {
	flow: ROS::Flow;
	participant: string;
	since: time;
	last: time;
};

# One node's topic to one host.
type Voice: record {
	holder: Speaker;
	rival: Speaker &optional;
	of_fleet: bool &default=F;
};

global voices: table[string] of Voice &read_expire=voice_expiry;

# The names of each host's nodes, drawn from the participants at most once a slice.
global census: table[addr] of set[string] &create_expire=1min;
global census_time = ROS::never;

const settled_time = 5sec;
const overlap_time = 3sec;

function take_census()
	{
	local room: int = max_voices;
	census_time = network_time();
	clear_table(census);

	for ( _, p in participants )
		if ( p$present && |p$nodes| > 0 && room > 0 )
			for ( address in p$addresses )
				{
				if ( address !in census )
					census[address] = set();

				census[address] += p$nodes;
				room -= |p$nodes|;
				}
	}

function share_more_nodes(a: addr, b: addr): bool
	{
	if ( network_time() - census_time >= ROS::slice_duration )
		take_census();

	return a in census && b in census && |census[a] & census[b]| > 1;
	}

function is_same(a: Speaker, b: Speaker): bool
	{
	return a$flow$src == b$flow$src || a$participant == b$participant;
	}

function judge_namesake(voice: Voice, speaker: Speaker, rec: ROS::StreamInfo)
	{
	local elder = voice$holder$since <= speaker$since ? voice$holder : speaker;
	local younger = voice$holder$since <= speaker$since ? speaker : voice$holder;

	if ( elder$last - younger$since < overlap_time )
		return;

	local is_third = voice?$rival
	    && ! is_same(voice$rival, speaker)
	    && speaker$last - voice$rival$last <= ROS::together_time;
	voice$rival = speaker;
	voice$of_fleet = is_third || younger$since - elder$since < settled_time ||
	    share_more_nodes(elder$flow$src, younger$flow$src);

	if ( voice$of_fleet )
		return;

	local n = ROS::takeover_row(younger$flow, "rtps", rec$node, elder$flow$src);

	if ( rec?$domain )
		n$domain = rec$domain;

	ROS::report_notice(n);
	}

hook ROS::examine_stream(rec: ROS::StreamInfo) &priority=-10
	{
	# One group's address is the same on every robot's own network.
	if ( rec$node == ""
	    || rec$protocol != "rtps"
	    || rec$topic == ""
	    || rec$messages == 0
	    || rec$topic in common_topics
	    || rec$dst in ROS::multicast
	    || rec$dst in fleet_consoles )
		return;

	local key = fmt("%s %s %s %s", rec?$domain ? rec$domain : 0, rec$dst, rec$node,
	    rec$topic);
	local speaker = Speaker($flow=rec$flow, $participant=rec$writer[:24],
	    $since=ROS::running_since(rec), $last=rec$last);

	if ( key !in voices )
		{
		if ( |voices| >= max_voices )
			{
			ROS::limit_reached(rec$flow, "rtps", "RTPS::max_voices");
			clear_table(voices);
			}

		voices[key] = Voice($holder=speaker);
		}

	local voice = voices[key];

	if ( is_same(voice$holder, speaker)
	    || speaker$last - voice$holder$last > ROS::together_time )
		voice$holder = speaker;
	else if ( ! voice$of_fleet )
		judge_namesake(voice, speaker, rec);
	}
