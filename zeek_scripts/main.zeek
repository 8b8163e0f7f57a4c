##! What the logs of the package share.
##!
##! Workers parse and measure. One node, the manager or a lone Zeek, names the
##! streams, judges them and writes the logs, because a cluster spreads the
##! discovery and the data of one robot over its workers.

@load base/frameworks/cluster
@load base/frameworks/reporter
@load base/utils/addrs

module ROS;

export {
	## Text from the wire is cut to this many bytes.
	const max_name_length = 256 &redef;

	## Zero stands for "no time" on the paths that run for each message.
	const never = double_to_time(0.0);

	## The addresses of groups.
	const multicast = {
		224.0.0.0/4,
		[ff00::]/8
	};

	## Who sent a packet to whom, whoever began the connection.
	type Flow: record {
		## The connection's unique ID.
		uid: string;
		## The connection's endpoints.
		id: conn_id;
		## The transport protocol.
		proto: transport_proto;
		## The sender's address.
		src: addr;
		## The sender's port.
		src_port: count;
		## The frame's source, or empty off Ethernet.
		src_mac: string &default="";
		## The receiver's address.
		dst: addr;
		## The receiver's port.
		dst_port: count;
		## The frame's destination, or empty off Ethernet.
		dst_mac: string &default="";
		## Whether the hop limit shows that a router has passed the packet on.
		routed: bool &default=F;
	};

	## How many bytes at the start of a frame are its two MAC addresses. Reading
	## those is several times quicker than :zeek:see:`get_current_packet_header`.
	## :zeek:see:`ROS::flow_of` sets it.
	global mac_bytes: int = 0;

	## Describes one direction of a connection, as the current packet shows it.
	## The record is shared: copy it before changing it.
	global flow_of: function(c: connection, is_orig: bool): Flow;

	## Whether the current packet travels in this direction of the connection.
	global is_sent_by: function(c: connection, is_orig: bool): bool;

	## Makes text from the wire short and printable.
	global printable: function(text: string): string;

	## Gives a ROS 1 type such as ``sensor_msgs/LaserScan`` its ROS 2 form.
	global message_type: function(name: string): string;

	## Names a TCP stream by its two ends, which outlast a restart of Zeek.
	global ends_of: function(flow: Flow): string;

	## Sees each row of the package's logs as it is written.
	global written: hook(rec: any);
}

# The hop limits with which operating systems and DDS send.
const initial_hop_limits = set(1, 32, 64, 128, 255);

redef record connection += {
	# The latest flow, and its frame's raw MAC addresses and direction.
	ros_flow: Flow &optional;
	ros_frame: string &optional;
};

function flow_of(c: connection, is_orig: bool): Flow
	{
	local frame = get_current_packet()$data[:mac_bytes] + ( is_orig ? ">" : "<" );

	if ( c?$ros_flow && c$ros_frame == frame )
		return c$ros_flow;

	local id = c$id;
	local flow = Flow($uid=c$uid, $id=id, $proto=get_port_transport_proto(
	    id$orig_p), $src=is_orig ? id$orig_h : id$resp_h,
	    $src_port=port_to_count(is_orig ? id$orig_p : id$resp_p),
	    $dst=is_orig ? id$resp_h : id$orig_h, $dst_port=port_to_count(
	    is_orig ? id$resp_p : id$orig_p));
	local packet = get_current_packet_header();

	if ( packet?$l2 )
		mac_bytes = packet$l2$encap == LINK_ETHERNET ? 12 : 0;

	if ( packet?$ip && packet$ip$src == flow$src )
		flow$routed = packet$ip$ttl !in initial_hop_limits;
	else if ( packet?$ip6 && packet$ip6$src == flow$src )
		flow$routed = packet$ip6$hlim !in initial_hop_limits;
	else
		{
		# An acknowledgement or a timer has released the data, or it came by tunnel.
		if ( c$orig?$l2_addr && c$resp?$l2_addr )
			{
			flow$src_mac = is_orig ? c$orig$l2_addr : c$resp$l2_addr;
			flow$dst_mac = is_orig ? c$resp$l2_addr : c$orig$l2_addr;
			}

		return flow;
		}

	if ( packet$l2?$src )
		{
		flow$src_mac = packet$l2$src;
		flow$dst_mac = packet$l2$dst;
		}

	c$ros_flow = flow;
	c$ros_frame = frame;
	return flow;
	}

function is_sent_by(c: connection, is_orig: bool): bool
	{
	local packet = get_current_packet_header();
	local src = is_orig ? c$id$orig_h : c$id$resp_h;

	return ( packet?$ip && packet$ip$src == src )
	    || ( packet?$ip6 && packet$ip6$src == src );
	}

function printable(text: string): string
	{
	return clean(text[:max_name_length]);
	}

function message_type(name: string): string
	{
	local parts = split_string(printable(name), /\//);
	return |parts| == 2 ? parts[0] + "/msg/" + parts[1] : printable(name);
	}

function ends_of(flow: Flow): string
	{
	return fmt("%s:%d>%s:%d", addr_to_uri(flow$src), flow$src_port, addr_to_uri(
	    flow$dst), flow$dst_port);
	}

function write_row(stream: Log::ID, rec: any)
	{
	Log::write(stream, rec);
	hook written(rec);
	}
