##! One writer's messages from a second host or MAC.
##!
##! A source that follows another is a robot that roams or a router that fails
##! over. Only two at the same time are suspect, or a detour through a router
##! where there was none.

@load ../streams
@load ./main

module ROS;

export {
	## The most writers whose sources are remembered.
	const max_watched_writers = 20000 &redef;

	## The most paths that are remembered of one writer.
	const max_paths_per_writer = 64 &redef;

	## A writer's sources are forgotten after this long in silence.
	const source_expiry = 10min &redef;

	## The MACs of routers and repeaters that may pass any stream on.
	option trusted_macs: set[string] = {};

	## The addresses that a stream's writer has announced as its own, if any.
	global own_addresses: hook(rec: StreamInfo, addresses: set[addr]);

	## Two sources count as active together within this time.
	const together_time = 5sec;

	## When the stream of a row that has been examined began to run without a long pause.
	global running_since: function(rec: StreamInfo): time;
}

type Source: record {
	flow: Flow;
	first: time;
	# When the current run of messages began.
	since: time;
	last: time;
	# Whether it has carried a message that had been seen elsewhere.
	copied: bool &default=F;
};

type Sources: table[addr, string, addr] of Source;

global sources: table[string] of Sources &read_expire=source_expiry;

# Packets that were under way may arrive this long after a hand-over.
const handover_time = 1sec;
# A pause of this length leaves room for a hand-over and back, of a MAC or of an address.
const mac_pause = 500msec;
const address_pause = 10sec;

function is_second_host(rec: StreamInfo, elder: Source, younger: Source): bool
	{
	if ( elder$last < younger$first + handover_time
	    || apart(elder$last, younger$last) > together_time )
		return F;

	local own: set[addr];
	hook own_addresses(rec, own);

	if ( |own| > 0 )
		return elder$flow$src !in own || younger$flow$src !in own;

	# With two interfaces, a host sends to two networks, or sends everything twice.
	return elder$flow$dst == younger$flow$dst
	    && ! elder$copied
	    && ! younger$copied;
	}

function is_second_mac(all: Sources, elder: Source, younger: Source): bool
	{
	if ( elder$flow$dst != younger$flow$dst
	    || elder$flow$routed
	    || younger$flow$src_mac in trusted_macs )
		return F;

	if ( ! younger$flow$routed )
		return elder$since <= younger$last
		    && elder$last >= younger$since + handover_time
		    && elder$last - younger$last < together_time
		    && younger$last >= elder$since + handover_time;

	# A router belongs on this path if one has been there from the start.
	for ( _, other in all )
		if ( other$flow$routed
		    && other$flow$dst == elder$flow$dst
		    && other$first < elder$first + handover_time )
			return F;

	return elder$last - younger$last < together_time
	    && younger$last - elder$last < source_expiry;
	}

function forget_fleeting_writers()
	{
	local lasting: table[string] of Sources;

	for ( writer, all in sources )
		for ( _, source in all )
			if ( source$last - source$first > slice_duration
			    && |lasting| < max_watched_writers / 2 )
				lasting[writer] = all;

	clear_table(sources);
	sources += lasting;
	}

function sources_of(rec: StreamInfo): Sources
	{
	if ( rec$writer !in sources )
		{
		if ( |sources| >= max_watched_writers )
			{
			limit_reached(rec$flow, rec$protocol, "ROS::max_watched_writers");
			forget_fleeting_writers();
			}

		sources[rec$writer] = table();
		}

	return sources[rec$writer];
	}

function remember_source(all: Sources, rec: StreamInfo): Source
	{
	local source: Source;

	if ( [rec$src, rec$src_mac, rec$dst] in all )
		source = all[rec$src, rec$src_mac, rec$dst];
	else
		{
		source = Source($flow=rec$flow, $first=rec$first, $since=rec$first,
		    $last=rec$first);

		if ( |all| < max_paths_per_writer )
			all[rec$src, rec$src_mac, rec$dst] = source;
		}

	if ( rec$first - source$last > address_pause )
		source$first = rec$first;

	if ( rec$first - source$last > mac_pause )
		source$since = rec$first;
	else if ( rec?$spacing_max && rec$spacing_max > mac_pause )
		source$since = rec$last;

	source$flow = rec$flow;
	source$last = rec$last > rec$first ? rec$last : rec$first;
	source$copied = source$copied || rec$published < rec$messages;
	return source;
	}

function running_since(rec: StreamInfo): time
	{
	local all = sources[rec$writer];
	return [rec$src, rec$src_mac, rec$dst] in all ? all[rec$src, rec$src_mac,
	    rec$dst]$first : rec$first;
	}

hook examine_stream(rec: StreamInfo) &priority=-5
	{
	local all = sources_of(rec);
	local source = remember_source(all, rec);

	if ( |all| == 1 )
		return;

	for ( [src, mac, dst], other in all )
		{
		if ( src == rec$src && mac == rec$src_mac )
			next;

		local elder = other$first <= source$first ? other : source;
		local younger = other$first <= source$first ? source : other;
		local msg: string;

		if ( src != rec$src && is_second_host(rec, elder, younger) )
			msg = fmt("%s sends as a writer that belongs to %s", younger$flow$src,
			    elder$flow$src);
		else if ( src == rec$src && is_second_mac(all, elder, younger) )
			msg = fmt("A stream from %s (%s) also comes from %s", src,
			    elder$flow$src_mac, younger$flow$src_mac);
		else
			next;

		local n = notice_row(Second_Source, younger$flow, rec$protocol, msg);
		n$victim = elder$flow$src;
		n$topic = rec$topic;
		n$node = rec$node;
		n$writer = rec$writer;
		report_notice(n);
		}
	}
