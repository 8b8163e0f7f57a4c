##! Publishers on protected topics from outside an allow-list.

@load ../graph
@load ../streams
@load ./main

module ROS;

export {
	## The topics that move a robot. Each also stands for itself in any namespace.
	option protected_topics: set[string] = {"/cmd_vel"};

	## The hosts that may publish on them. While this is empty, all may.
	option allowed_publishers: set[subnet] = {};
}

function check_publisher(flow: Flow, protocol: string, node: string,
    topic: string, writer: string)
	{
	if ( flow$src in allowed_publishers )
		return;

	for ( name in protected_topics )
		{
		if ( ! ends_with(topic, starts_with(name, "/") ? name : "/" + name) )
			next;

		local n = notice_row(Unlisted_Publisher, flow, protocol, fmt("%s publishes on a protected topic, and is not on the allow-list",
		    flow$src));
		n$node = node;
		n$topic = topic;
		n$writer = writer;

		if ( flow$dst !in multicast )
			n$victim = flow$dst;

		report_notice(n);
		}
	}

hook examine_graph(rec: GraphInfo)
	{
	if ( |allowed_publishers| > 0 && rec$role == "publisher" && rec$present )
		check_publisher(rec$flow, rec$protocol, rec$node, rec$topic, rec$endpoint);
	}

hook examine_stream(rec: StreamInfo)
	{
	if ( |allowed_publishers| > 0 )
		check_publisher(rec$flow, rec$protocol, rec$node, rec$topic, rec$writer);
	}
