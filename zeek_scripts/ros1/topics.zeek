##! Measures a TCPROS topic's connection, and counts a message to several subscribers once.

@load ../blind
@load ../meters

module TCPROS;

export {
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

const max_recent = 64;
const takeover_time = 2sec;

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

# A node serves all of its topics on one port, which has an entry with no topic.
function is_publishing_port(c: connection, is_orig: bool): bool
	{
	return [is_orig ? c$id$orig_h : c$id$resp_h, port_to_count(is_orig ?
	    c$id$orig_p : c$id$resp_p), ""] in publishers;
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

	ROS::count_message(m, t$size, now, t$stamp);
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
