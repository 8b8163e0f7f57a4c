##! Follows the messages of a TCPROS topic by their length prefixes, and finds
##! them again after the tap has lost bytes.

@load ./guesses
@load ./topics

module TCPROS;

function read_header(c: connection, t: Topic, head: string)
	{
	local at = t$stamp_at;
	local seconds = bytestring_to_count(head[at : at + 4], T);

	if ( seconds != 0 )
		t$stamp = double_to_time(seconds + bytestring_to_count(head[at + 4 : at + 8], T) /
		    1e9);

	if ( at != HEADER_STAMP )
		return;

	local number = bytestring_to_count(head[4:8], T);

	if ( t$number != 0 && number != 0 && number != t$number + 1 )
		{
		if ( number <= t$number )
			++current_meter(c, t)$repeats;
		else
			current_meter(c, t)$gaps += number - t$number - 1;
		}

	t$number = number;
	}

# Where in *data*, which lies at *start* of the stream, the first message begins, or -1.
function find_message(t: Topic, data: string, start: count): int
	{
	# Most topics keep one size, which says where to look.
	local step = t$size + 4;
	local due = ( step - ( start - t$boundary ) % step ) % step;

	if ( t$opening != "" && data[due : due + 4] == t$opening[:4] )
		return due;

	if ( t$stamp_at == 0 )
		return bytestring_to_count(data[:4], T) + 4 == |data| ? 0 : -1;

	if ( guess_stamp_at(data[:head_size]) == t$stamp_at )
		return 0;

	# Otherwise the name of the frame marks a header.
	local frame_at = t$stamp_at + 8;
	local frame = t$opening[frame_at : frame_at + 4 + bytestring_to_count(
	    t$opening[frame_at : frame_at + 4], T)];
	local at = |frame| > 4 ? strstr(data[frame_at:], frame) : 0;

	return at > 0 && guess_stamp_at(data[at - 1 : at - 1 + head_size]) ==
	    t$stamp_at ? at - 1 : -1;
	}

# Counts the messages in the bytes that could not be followed, up to offset *found*.
function regain(c: connection, t: Topic, found: count, size: count)
	{
	local step = ( t$opening == "" ? size : t$size ) + 4;
	local missed = ( found - t$boundary + step / 2 ) / step;

	t$stamp = ROS::never;
	t$size = step - 4;
	t$number = 0;
	t$lost = F;

	# An hour of lost messages does not belong in one slice.
	if ( missed <= max_recent )
		while ( missed > 0 )
			{
			--missed;
			finish_message(c, t);
			}

	t$boundary = found;
	}

function read_messages(c: connection, t: Topic, data: string)
	{
	local start = t$received - |data|;

	if ( t$lost )
		{
		local found = find_message(t, data, start);
		if ( found < 0 )
			return;

		regain(c, t, start + |found|, bytestring_to_count(data[found : found + 4],
		    T));
		}

	if ( t$head != "" )
		{
		start -= |t$head|;
		data = t$head + data;
		t$head = "";
		}

	while ( t$boundary <= t$received )
		{
		if ( t$inside )
			finish_message(c, t);

		local at = t$boundary - start;
		local head = data[at : at + head_size];
		local size = bytestring_to_count(head[:4], T);

		if ( |head| < head_size && |head| < size + 4 )
			{
			t$head = head;
			return;
			}

		if ( size > max_message_size )
			{
			Reporter::conn_weird("tcpros_message_too_large", c, "", "TCPROS");
			t$lost = T;
			return;
			}

		t$size = size;
		t$opening = head;
		t$stamp = ROS::never;
		t$boundary += size + 4;
		t$inside = T;

		if ( t$stamp_at != 0 && size >= t$stamp_at + 4 )
			read_header(c, t, head);
		}
	}

function lose_bytes(c: connection, t: Topic, n: count)
	{
	t$received += n;
	t$head = "";

	if ( t$lost || t$received < t$boundary )
		return;

	if ( t$inside )
		finish_message(c, t);

	t$lost = t$received > t$boundary;
	}
