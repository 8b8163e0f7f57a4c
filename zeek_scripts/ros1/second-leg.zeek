##! A TCPROS connection that a host in the middle passes on.
##!
##! A tap that sees both legs sees each segment twice, and Zeek takes the second
##! for a retransmission. Only tcp_packet shows those, at a cost to all TCP, so
##! it is switched on briefly when a connection's frames change their way.

@load ../notices/main
@load ./tcpros

module TCPROS;

redef record Topic += {
	# Up to where the stream has been counted for each later MAC.
	counted: table[string] of count &default=table();
	altered: time &default=ROS::never;
};

const look_time = 3sec;

global looking_until = ROS::never;

event zeek_init()
	{
	disable_event_group("TCPROS::packets");
	}

event stop_looking()
	{
	if ( network_time() < looking_until && ! zeek_is_terminating() )
		schedule look_time { stop_looking() };
	else
		{
		looking_until = ROS::never;
		disable_event_group("TCPROS::packets");
		}
	}

hook rerouted(c: connection)
	{
	if ( ! c$tcpros_topic?$recent )
		c$tcpros_topic$recent = vector();

	if ( looking_until == ROS::never )
		{
		enable_event_group("TCPROS::packets");
		schedule look_time { stop_looking() };
		}

	looking_until = network_time() + look_time;
	}

event tcp_multiple_retransmissions(c: connection, is_orig: bool,
    threshold: count)
	{
	if ( c?$tcpros_topic
	    && is_orig == c$tcpros_topic$is_orig
	    && ROS::flow_of(c, is_orig)$src_mac !in c$tcpros_topic$meters )
		hook rerouted(c);
	}

event tcp_packet(c: connection, is_orig: bool, flags: string, seq: count,
    ack: count, len: count, payload: string) &group="TCPROS::packets"
	{
	if ( len == 0 || ! c?$tcpros_topic )
		return;

	local t = c$tcpros_topic;

	if ( is_orig != t$is_orig || ! t?$recent || ! t?$meter )
		return;

	if ( get_current_packet()$data[6:ROS::mac_bytes] == t$macs[6:] )
		return;

	local flow = ROS::flow_of(c, is_orig);
	local m = meter_for(t, flow);
	local mac = m$flow$src_mac;
	looking_until = network_time() + look_time;

	for ( _, message in t$recent )
		{
		# Sequence numbers count from one.
		if ( message$end < seq || message$end >= seq + len || message$mac == mac )
			next;

		if ( network_time() >= m$end )
			ROS::open_slice(m);

		if ( message$end > ( mac in t$counted ? t$counted[mac] : 0 ) )
			ROS::count_message(m, message$size, network_time(), message$stamp);
		}

	if ( mac !in t$counted || t$counted[mac] < seq + len - 1 )
		t$counted[mac] = seq + len - 1;
	}

event rexmit_inconsistency(c: connection, t1: string, t2: string,
    tcp_flags: string)
	{
	# A keep-alive repeats one byte, of any value.
	if ( ! c?$tcpros_topic || |t1| < 2 )
		return;

	local t = c$tcpros_topic;

	if ( network_time() - t$altered < ROS::notice_interval
	    || ! ROS::is_sent_by(c, t$is_orig) )
		return;

	t$altered = network_time();
	hook rerouted(c);

	# The MAC that came last is the suspect, whichever copy came first.
	local flow = ROS::flow_of(c, t$is_orig);

	if ( flow$src_mac in t$meters )
		for ( _, m in t$meters )
			flow = m$flow;

	local n = ROS::notice_row(ROS::Altered_Message, flow, "tcpros",
	    "A message was seen with two different contents");
	n$victim = flow$src;
	n$topic = t$name;
	n$node = t$node;
	ROS::report_notice(n);
	}
