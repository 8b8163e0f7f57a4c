##! Measures what RTPS writers send, whether or not their names are known.

@load ./altered
@load ./paths

module RTPS;

export {
	## The most service requests of one client to log for each slice.
	const max_requests_per_slice = 16 &redef;
}

# Zeek delivers no datagram that lacks one of its IP fragments, so a tap that
# loses 1% of packets misses a third of the large ones. A few skipped numbers
# before a message above this size therefore count as published.
const unfragmented_size = 1472;
const max_credited_gap = 3;

# Enough of a service request for the name of its first parameter.
const request_head = 320;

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

# The numbers just before this message have not been seen on its path.
function note_skipped(path: Path, number: count, size: count)
	{
	local w = path$writer;

	if ( path$high != 0 )
		path$meter$gaps += number - path$high - 1;

	if ( size <= unfragmented_size
	    || w$high == 0
	    || number > w$high + max_credited_gap + 1 )
		return;

	while ( w$high + 1 < number )
		{
		++w$high;
		w$numbers[w$high % remembered_messages] = w$high;
		++path$meter$published;
		}
	}

# Counts a message of *size* bytes, of which *payload* is all, or the part from *fragment* on.
function take_message(path: Path, number: count, size: count, now: time,
    stamp: time, fragment: count, payload: string)
	{
	local w = path$writer;
	local slot = number % remembered_messages;
	local is_new = F;

	if ( number > path$numbers[slot] || has_restarted(path, number) )
		{
		path$numbers[slot] = number;
		ROS::count_message(path$meter, size, now, stamp);
		is_new = number > w$numbers[slot];

		if ( number > path$high )
			{
			if ( number > path$high + 1 )
				note_skipped(path, number, size);

			path$high = number;
			}
		}
	else if ( fragment == 1 )
		++path$meter$repeats;

	# A message that is sent again may be cut differently, so only equal cuts are compared.
	local piece = w$salt ^ ( number << 32 ) ^ ( fragment << 16 ) ^ |payload|;

	if ( is_new )
		{
		w$numbers[slot] = number;
		++path$meter$published;

		if ( number > w$high )
			w$high = number;

		if ( w$asks && |path$meter$requests| < max_requests_per_slice )
			path$meter$requests += fragment == 1 ? payload[:request_head] : "";
		}
	else if ( piece in held )
		{
		if ( held[piece] != payload && ! w$sealed )
			report_altered(path, number, held[piece], payload);

		return;
		}

	held_room -= |payload| + held_overhead;

	if ( held_room < 0 )
		make_room();

	held[piece] = payload;
	}

# Counts an encrypted submessage. Its key stands in for the writer, and nothing else shows.
function count_sealed(c: connection, is_orig: bool, guid: string, size: count)
	{
	local m = path_of(c, is_orig, guid, "")$meter;

	if ( ! m$encrypted )
		ROS::blind(m$flow, "rtps", "encrypted", "DDS-Security hides the submessages");

	m$encrypted = T;
	++m$published;
	ROS::count_message(m, size, network_time(), ROS::never);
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
