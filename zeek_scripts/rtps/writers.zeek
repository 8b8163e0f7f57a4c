##! Measures what RTPS writers send, whether or not their names are known.

@load ../blind
@load ../streams
@load ../notices/main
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

	## Two contents under one sequence number are compared only within this
	## time. Later, the writer may have restarted under the same GUID.
	const altered_window = 5sec &redef;

	## The most bytes of messages to hold for that comparison.
	const max_held_bytes = 67108864 &redef;

	## The most service requests of one client to log for each slice.
	const max_requests_per_slice = 16 &redef;
}

# Zeek delivers no datagram that lacks one of its IP fragments, so a tap that
# loses 1% of packets misses a third of the large ones. A few skipped numbers
# before a message above this size therefore count as published.
const unfragmented_size = 1472;
const max_credited_gap = 3;

# This much of a datagram's one message lies in its first IP fragment.
const sure_size = 960;

# Enough of a service request for the name of its first parameter.
const request_head = 320;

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
	high: count &default=0;
	numbers: vector of count;
	paths: vector of Path;
	# Whether it is ros_discovery_info, which names the nodes.
	names_nodes: bool &default=F;
	sealed: bool &default=F;
	# Whether it may be a service's client.
	asks: bool &default=T;
	altered: time &default=ROS::never;
};

redef record Path += {
	writer: Writer &optional;
};

global writers: table[string] of Writer;
# By GUID, raw source MAC, source and destination.
global paths: table[string, string, addr, addr] of Path;
global empty_slots: vector of count;

# The latest messages, by writer, and by number, first fragment and length. Holding
# them until a second copy comes costs a fifth of hashing them.
global held: table[string, count] of string;
global held_room: int = 0;
global releasing = F;

# What an entry of that table costs beside its message.
const held_overhead = 256;

event release_held()
	{
	clear_table(held);
	held_room = 0;
	releasing = F;
	}

function make_room()
	{
	if ( ! releasing )
		schedule altered_window { release_held() };

	clear_table(held);
	held_room = max_held_bytes;
	releasing = T;
	}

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
		writers[guid] = Writer($guid=guid, $numbers=copy(empty_slots),
		    $names_nodes=payload[4:20] == guid[:12] + PARTICIPANT,
		    $sealed=is_sealed(payload));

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

# After a loss, Zeek may complete a datagram with a stale IP fragment of the same
# id. Only what shares the first fragment with the message's number is sure.
function surely_differ(a: string, b: string): bool
	{
	local packet = get_current_packet_header();
	local size = packet?$ip ? packet$ip$len : ( packet?$ip6 ? packet$ip6$len : 0 );

	return size < packet$l2$cap_len
	    || ( size < |a| + sure_size / 4 && a[:sure_size] != b[:sure_size] );
	}

function report_altered(path: Path, number: count, before: string,
    after: string)
	{
	local w = path$writer;
	local now = network_time();

	if ( now - w$altered < ROS::notice_interval )
		return;

	# The source that came last is the suspect, whichever copy came first.
	local eldest = path;
	local youngest = path;

	for ( _, other in w$paths )
		{
		if ( now - other$meter$last > altered_window )
			next;

		if ( other$since < eldest$since )
			eldest = other;

		if ( other$since > youngest$since
		    && ( other$meter$flow$src != path$meter$flow$src || other$mac != path$mac ) )
			youngest = other;
		}

	local newcomer = youngest$since - eldest$since >= ROS::slice_duration
	    && ( youngest$mac != eldest$mac || youngest$meter$flow$src != eldest$meter$flow$src );

	if ( ! newcomer && ! surely_differ(before, after) )
		return;

	w$altered = now;

	local n = ROS::notice_row(ROS::Altered_Message, youngest$meter$flow, "rtps",
	    fmt("Message %d was seen with two different contents", number));
	n$victim = eldest$meter$flow$src;
	n$writer = path$meter$writer;
	ROS::report_notice(n);
	}

# The numbers from *first* to just before *after* were not meant for *dst*, so they are no gap.
function skip_range(guid: string, dst: addr, first: count, after: count)
	{
	if ( guid !in writers )
		return;

	local w = writers[guid];

	if ( first <= w$high + 1 && after > w$high )
		w$high = after - 1;

	for ( _, path in w$paths )
		if ( path$meter$flow$dst == dst
		    && first <= path$high + 1
		    && after > path$high )
			path$high = after - 1;
	}

# After a silence, a number far below the last means a restart under the same GUID.
function has_restarted(path: Path, number: count): bool
	{
	if ( number + remembered_messages > path$high
	    || network_time() - path$meter$last < altered_window )
		return F;

	path$numbers = copy(empty_slots);
	path$writer$numbers = copy(empty_slots);
	path$high = path$writer$high = 0;
	return T;
	}

function credit_skipped(path: Path, number: count)
	{
	local w = path$writer;

	while ( w$high + 1 < number )
		{
		++w$high;
		w$numbers[w$high % remembered_messages] = w$high;
		++path$meter$published;
		}
	}

# Counts a message of *size* bytes, of which *payload* is all, or the part from *fragment* on.
function take_message(path: Path, number: count, size: count, stamp: time,
    fragment: count, payload: string)
	{
	local w = path$writer;
	local m = path$meter;
	local slot = number % remembered_messages;
	local is_new = F;

	if ( number > path$numbers[slot] || has_restarted(path, number) )
		{
		path$numbers[slot] = number;
		ROS::count_message(m, size, stamp);
		is_new = number > w$numbers[slot];

		if ( number > path$high )
			{
			if ( number > path$high + 1 && path$high != 0 )
				m$gaps += number - path$high - 1;

			path$high = number;
			}
		}
	else if ( fragment == 1 )
		++m$repeats;

	# A message that is sent again may be cut differently, so only equal cuts are compared.
	local piece = ( number << 32 ) ^ ( fragment << 16 ) ^ |payload|;

	if ( is_new )
		{
		w$numbers[slot] = number;
		++m$published;

		if ( number > w$high )
			{
			if ( number > w$high + 1
			    && size > unfragmented_size
			    && w$high != 0
			    && number - w$high <= max_credited_gap + 1 )
				credit_skipped(path, number);

			w$high = number;
			}

		if ( w$asks && |m$requests| < max_requests_per_slice )
			m$requests += fragment == 1 ? payload[:request_head] : "";
		}
	else if ( [w$guid, piece] in held )
		{
		if ( held[w$guid, piece] != payload && ! w$sealed )
			report_altered(path, number, held[w$guid, piece], payload);

		return;
		}

	if ( held_room < |payload| + held_overhead )
		make_room();

	held[w$guid, piece] = payload;
	held_room -= |payload| + held_overhead;
	}

# Counts an encrypted submessage. Its key stands in for the writer, and nothing else shows.
function count_sealed(c: connection, is_orig: bool, guid: string, size: count)
	{
	local m = path_of(c, is_orig, guid, "")$meter;

	if ( ! m$encrypted )
		ROS::blind(m$flow, "rtps", "encrypted", "DDS-Security hides the submessages");

	m$encrypted = T;
	++m$published;
	ROS::count_message(m, size, ROS::never);
	}

function count_heartbeat(guid: string, c: connection, is_orig: bool)
	{
	if ( guid in writers )
		for ( _, path in writers[guid]$paths )
			if ( path$meter$flow$dst == ( is_orig ? c$id$resp_h : c$id$orig_h ) )
				++path$meter$heartbeats;
	}

function count_answer(guid: string, reader: string, host: addr, is_nack: bool)
	{
	if ( guid !in writers )
		return;

	for ( _, path in writers[guid]$paths )
		if ( path$meter$flow$dst == host )
			{
			path$meter$reader = reader;

			if ( is_nack )
				++path$meter$nacks;
			}
	}

# A GAP names a range of numbers, and then more in a bitmap.
function skip_numbers(guid: string, dst: addr, gap: string, le: bool)
	{
	local after = bytestring_to_count(gap[12:16], le);
	local bits = bytestring_to_count(gap[20:24], le);

	while ( bits & 0x80000000 != 0 )
		{
		++after;
		bits = bits << 1;
		}

	skip_range(guid, dst, bytestring_to_count(gap[4:8], le), after);
	}
