##! The RTPS writers that are being measured, and each path that their messages take.

@load ../blind
@load ../meters
@load ./discovery

module RTPS;

export {
	## The most streams to measure. Those that have lasted are kept before others.
	const max_streams = 20000 &redef;

	## The most paths of one writer that heartbeats, NACKs and gaps are applied to.
	const max_paths_per_writer = 64 &redef;

	## A stream is forgotten after this long in silence.
	const stream_expiry = 10min &redef;

	## This many of a writer's latest messages are remembered, to tell repeats from news.
	const remembered_messages = 128 &redef;
}

type Path: record {
	meter: ROS::Meter;
	since: time;
	# The frames' source, as raw bytes.
	mac: string;
	forgotten: bool &default=F;
	high: count &default=0;
	# The size of the latest datagram.
	size: count &default=0;
	# The latest sequence number in each slot.
	numbers: vector of count;
};

type Writer: record {
	guid: string;
	# Random, and stands for the GUID where a key must be quick.
	salt: count;
	high: count &default=0;
	numbers: vector of count;
	paths: vector of Path;
	# Whether it is ros_discovery_info, which names the nodes.
	names_nodes: bool &default=F;
	sealed: bool &default=F;
	# Whether it may be a service's client.
	asks: bool &default=T;
};

redef record Path += {
	writer: Writer &optional;
};

global writers: table[string] of Writer;
# By GUID, raw source MAC, source and destination.
global paths: table[string, string, addr, addr] of Path;
global empty_slots: vector of count;

# Keeps at most *most* streams. One claim is to have lasted, and one to come from
# a host with few streams. A stream needs both at first, and then *least_claims*.
function forget_paths(most: count, least_claims: count)
	{
	local now = network_time();
	local crowd: table[addr] of count &default=0;
	local kept: table[string, string, addr, addr] of Path;

	for ( _, old in writers )
		old$paths = vector();

	clear_table(writers);

	for ( _, any_path in paths )
		++crowd[any_path$meter$flow$src];

	for ( _, needed in vector(2, least_claims) )
		for ( [guid, mac, src, dst], path in paths )
			{
			local life = path$meter$last - path$since;
			local claims = ( life >= ROS::slice_duration ? 1 : 0 ) + ( crowd[src] <= most / 4 ?
			    1 : 0 );

			path$forgotten = [guid, mac, src, dst] !in kept;

			if ( ! path$forgotten
			    || claims < needed
			    || |kept| >= most
			    || now - path$meter$last > stream_expiry )
				next;

			path$forgotten = F;
			kept[guid, mac, src, dst] = path;
			writers[guid] = path$writer;

			if ( |path$writer$paths| < max_paths_per_writer )
				path$writer$paths += path;
			}

	for ( _, gone in paths )
		if ( gone$forgotten )
			ROS::discard_slice(gone$meter);

	paths = kept;
	}

event expire_paths()
	{
	forget_paths(max_streams, 0);

	if ( |paths| > 0 && ! zeek_is_terminating() )
		schedule stream_expiry / 2 { expire_paths() };
	}

event zeek_init()
	{
	while ( |empty_slots| < remembered_messages )
		empty_slots += 0;
	}

function new_path(c: connection, is_orig: bool, guid: string, mac: string,
    payload: string): Path
	{
	local flow = ROS::flow_of(c, is_orig);

	if ( |paths| == 0 )
		schedule stream_expiry / 2 { expire_paths() };
	else if ( |paths| >= max_streams )
		{
		ROS::limit_reached(flow, "rtps", "RTPS::max_streams");
		forget_paths(max_streams / 2, 1);
		}

	if ( guid !in writers )
		writers[guid] = Writer($guid=guid, $salt=( rand(1 << 31) << 33 ) | rand(1 <<
		    31), $numbers=copy(empty_slots), $names_nodes=payload[4:
		    20] == guid[:12] + PARTICIPANT, $sealed=is_sealed(payload));

	local w = writers[guid];
	local meter = ROS::Meter($protocol="rtps", $writer=bytestring_to_hexstr(guid),
	    $flow=flow, $encrypted=w$sealed);
	local path = Path($meter=meter, $since=network_time(), $mac=mac, $numbers=copy(
	    empty_slots), $writer=w);

	if ( |w$paths| < max_paths_per_writer )
		w$paths += path;

	if ( w$sealed )
		ROS::blind(flow, "rtps", "encrypted", "DDS-Security hides the payload");

	paths[guid, mac, flow$src, flow$dst] = path;
	return path;
	}

function begin_slice(c: connection, is_orig: bool, path: Path)
	{
	ROS::open_slice(path$meter);
	path$meter$flow = ROS::flow_of(c, is_orig);

	if ( path$writer$asks )
		path$writer$asks = may_be_client(path$writer$guid);
	}

function path_of(c: connection, is_orig: bool, guid: string, payload: string)
    : Path
	{
	local mac = get_current_packet()$data[6:ROS::mac_bytes];
	local src = is_orig ? c$id$orig_h : c$id$resp_h;
	local dst = is_orig ? c$id$resp_h : c$id$orig_h;
	local path = [guid, mac, src, dst] in paths ? paths[guid, mac, src, dst] :
	    new_path(c, is_orig, guid, mac, payload);

	if ( network_time() >= path$meter$end )
		begin_slice(c, is_orig, path);

	return path;
	}
