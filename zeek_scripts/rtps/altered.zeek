##! One message that is seen with two different contents.

@load ../notices/main
@load ./paths

module RTPS;

export {
	## Two contents under one sequence number are compared only within this
	## time. Later, the writer may have restarted under the same GUID.
	const altered_window = 5sec &redef;

	## The most bytes of messages to hold for that comparison.
	const max_held_bytes = 67108864 &redef;
}

redef record Writer += {
	# When it was last noticed.
	altered: time &default=ROS::never;
};

# This much of a datagram's one message lies in its first IP fragment.
const sure_size = 960;

# The latest messages, by their writer's salt, number, first fragment and length. Holding
# them until a second copy comes costs a fifth of hashing them.
global held: table[count] of string;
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
