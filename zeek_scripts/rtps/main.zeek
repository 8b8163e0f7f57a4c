##! Finds RTPS, the wire protocol of DDS and ROS 2, on any port.
##!
##! Handing every datagram to a script would slow the whole sensor. So a
##! signature finds each RTPS connection, and only its port is delivered.

@load base/protocols/conn/removal-hooks
@load ./shapes

module RTPS;

export {
	## The most UDP ports to deliver. Each is released with its last connection.
	const max_ports = 16384 &redef;

	## Raised by the signature for a connection's first RTPS datagram.
	global found: event(state: signature_state, data: string);
}

redef record connection += {
	# The port by which this connection's datagrams are delivered.
	rtps_port: port &optional;
};

# The connections that need each learned port.
global port_users: table[port] of count;
global listening = F;

event zeek_init()
	{
	# While nothing handles udp_contents, Zeek does not even look ports up.
	disable_event_group("RTPS::datagrams");
	}

hook release_port(c: connection)
	{
	if ( --port_users[c$rtps_port] > 0 )
		return;

	delete port_users[c$rtps_port];
	delete udp_content_ports[c$rtps_port];
	}

event found(state: signature_state, data: string)
	{
	local c = state$conn;
	local flow = ROS::flow_of(c, state$is_orig);
	local to = c$id$resp_p;
	local from = c$id$orig_p;
	local delivered = to in udp_content_ports || from in udp_content_ports;

	add c$service["RTPS"];

	# A datagram to port 53 must not make us look at all DNS.
	local p = from in port_users || ( to !in port_users && to < 1024/udp ) ? from : to;

	if ( p !in port_users && |port_users| >= max_ports )
		ROS::limit_reached(flow, "rtps", "RTPS::max_ports");
	else if ( p in port_users || p !in udp_content_ports )
		{
		port_users[p] = p in port_users ? port_users[p] + 1 : 1;
		add udp_content_ports[p];
		c$rtps_port = p;
		Conn::register_removal_hook(c, release_port);
		}

	if ( ! listening )
		enable_event_group("RTPS::datagrams");

	# Zeek has passed over this datagram, unless its port was known.
	if ( ! delivered || ! listening )
		event udp_contents(c, state$is_orig, data);

	listening = T;
	}
