##! Follows the messages of a TCPROS topic by their length prefixes, and finds
##! them again after the tap has lost bytes.

@load ../blind
@load ../streams

module TCPROS;

export {
	## A length prefix above this means that the framing is lost.
	const max_message_size = 268435456 &redef;

	## The most publishers whose connections are compared, to count each message once.
	const max_publishers = 20000 &redef;

	## A publisher is forgotten after this long without a new connection.
	const publisher_expiry = 1day &redef;

	## The most source MACs to measure apart on one connection.
	const max_macs = 4 &redef;
}

# A publisher sends each message down the connection of each subscriber.
type Publisher: record {
	# The most messages that any of them has carried.
	high: count &default=0;
	last: time &default=ROS::never;
};

type Message: record {
	# Where it ends in the stream.
	end: count;
	size: count;
	stamp: time;
	mac: string;
};

# The publisher's side of a connection. Offsets count the stream's bytes from zero.
type Topic: record {
	is_orig: bool;
	name: string &default="";
	node: string &default="";
	msg_type: string &default="";
	# Where the stamp lies, from the start of the length prefix, or zero.
	stamp_at: count &default=0;
	publisher: Publisher &default=Publisher();
	index: count &default=0;
	received: count &default=0;
	# Where the next length prefix begins, and whether a message ends there.
	boundary: count &default=0;
	inside: bool &default=F;
	# Whether a length prefix has been lost. The boundary then lies behind.
	lost: bool &default=F;
	# The start of a message that a segment has cut.
	head: string &default="";
	# Of the latest message.
	size: count &default=0;
	stamp: time &default=ROS::never;
	number: count &default=0;
	opening: string &default="";
	# The meter of the latest frame, and that frame's raw MAC addresses.
	meter: ROS::Meter &optional;
	macs: string &default="";
	meters: table[string] of ROS::Meter &ordered;
	recent: vector of Message &optional;
};

global publishers: table[addr, count, string] of Publisher
    &read_expire=publisher_expiry;

# Lets second-leg.zeek know that a connection's frames have changed their way.
global rerouted: hook(c: connection);

# The length prefix, a transform's count if any, then the header: number, stamp and frame name.
const head_size = 40;
const HEADER_STAMP = 8;
const TRANSFORM_STAMP = 12;
const max_recent = 64;
const takeover_time = 2sec;

# A header's nanoseconds, and the length and first letter of its frame's name.
const stamp_and_frame =
    /...[\x00-\x3b]([\x01-\x7f]\x00\x00\x00[\/a-zA-Z]|\x00\x00\x00\x00)/s;

function publisher_of(flow: ROS::Flow, topic: string): Publisher
	{
	if ( [flow$src, flow$src_port, topic] !in publishers )
		{
		if ( |publishers| >= max_publishers )
			{
			ROS::limit_reached(flow, "tcpros", "TCPROS::max_publishers");
			clear_table(publishers);
			}

		publishers[flow$src, flow$src_port, topic] = Publisher();
		}

	return publishers[flow$src, flow$src_port, topic];
	}

function meter_for(t: Topic, flow: ROS::Flow): ROS::Meter
	{
	if ( flow$src_mac !in t$meters )
		{
		if ( |t$meters| >= max_macs )
			return t$meter;

		t$meters[flow$src_mac] = ROS::Meter($protocol="tcpros", $writer=ROS::ends_of(
		    flow), $flow=flow, $node=t$node, $topic=t$name,
		    $msg_type=t$msg_type);
		}

	t$meters[flow$src_mac]$flow = flow;
	return t$meters[flow$src_mac];
	}

function current_meter(c: connection, t: Topic): ROS::Meter
	{
	local macs = get_current_packet()$data[:ROS::mac_bytes];

	# The current packet may be the acknowledgement that has released the data.
	if ( ! t?$meter || ( macs != t$macs && ROS::is_sent_by(c, t$is_orig) ) )
		{
		if ( t?$meter )
			hook rerouted(c);

		t$meter = meter_for(t, ROS::flow_of(c, t$is_orig));
		t$macs = macs;
		}

	if ( network_time() >= t$meter$end )
		ROS::open_slice(t$meter);

	return t$meter;
	}

function finish_message(c: connection, t: Topic)
	{
	local m = current_meter(c, t);
	local now = network_time();
	local publisher = t$publisher;

	ROS::count_message(m, t$size, t$stamp);
	t$inside = F;

	# A slow subscriber falls behind. It takes over when the connections ahead have stopped.
	if ( ++t$index > publisher$high || now - publisher$last > takeover_time )
		{
		publisher$high = t$index;
		publisher$last = now;
		++m$published;
		}

	if ( t?$recent )
		t$recent[t$index % max_recent] = Message($end=t$boundary, $size=t$size,
		    $stamp=t$stamp, $mac=m$flow$src_mac);
	}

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

# Where a stamp lies in what seems to be the start of a message, or zero.
function guess_stamp_at(head: string): count
	{
	local size = bytestring_to_count(head[:4], T);

	if ( size < 16 || size > max_message_size )
		return 0;

	if ( head[12:21] == stamp_and_frame && head[16:20] != "\x00\x00\x00\x00" )
		return HEADER_STAMP;

	if ( head[4:8] == /[\x01-\x7f]\x00\x00\x00/
	    && head[16:25] == stamp_and_frame
	    && head[20:24] != "\x00\x00\x00\x00" )
		return TRANSFORM_STAMP;

	return head[12:20] == stamp_and_frame && head[8:12] != "\x00\x00\x00\x00" &&
	    head[12:16] != "\x00\x00\x00\x00" ? HEADER_STAMP : 0;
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
