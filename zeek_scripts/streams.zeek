##! ros_stream.log: each stream's figures for each slice of time.

@load ./main

module ROS;

export {
	redef enum Log::ID += { STREAM_LOG };

	## A row of ros_stream.log: one writer's messages from one address and
	## MAC to one address.
	type StreamInfo: record {
		## When the slice began.
		ts: time &log;
		## The connection's unique ID.
		uid: string &log;
		## The connection's endpoints.
		id: conn_id &log;
		## This row's unique ID, which is the same in the live feed.
		ruid: string &log &default="";
		## The transport protocol.
		proto: transport_proto &log;
		## The writer's host.
		src: addr &log;
		## Its port.
		src_port: count &log;
		## The frame's source.
		src_mac: string &log;
		## The readers' host or multicast group.
		dst: addr &log;
		## Its port.
		dst_port: count &log;
		## The frame's destination.
		dst_mac: string &log;
		## rtps, tcpros or rosbridge.
		protocol: string &log;
		## The DDS domain.
		domain: count &log &optional;
		## The node that writes.
		node: string &log &default="";
		## The topic, or empty if its announcement was missed.
		topic: string &log &default="";
		## The type of the messages.
		msg_type: string &log &default="";
		## An RTPS writer's GUID, or the two ends of a TCP connection.
		writer: string &log;
		## The length of the slice.
		duration: interval &log;
		## Messages that are new on this path.
		messages: count &log;
		## Their serialised size.
		bytes: count &log;
		## Messages that are new on any path: the sum is a topic's count.
		published: count &log;
		## The mean time since the message before.
		spacing_mean: interval &log &optional;
		## The longest time since the message before.
		spacing_max: interval &log &optional;
		## The mean time from the source's stamp to the tap.
		delay_mean: interval &log &optional;
		## The longest time from the source's stamp to the tap.
		delay_max: interval &log &optional;
		## Messages that the sequence numbers skipped.
		gaps: count &log;
		## Messages that were seen again.
		repeats: count &log;
		## RTPS heartbeats since the slice before.
		heartbeats: count &log;
		## RTPS requests to send again, since the slice before.
		nacks: count &log;
		## Whether DDS-Security hides the content.
		encrypted: bool &log;
		## The sender and the receiver.
		flow: Flow;
		## When the slice's first message was seen.
		first: time;
		## When the latest message was seen.
		last: time;
		## How the first few messages begin, if they may be service requests.
		requests: vector of string;
		## The GUID of an RTPS reader that takes the stream, if one has shown.
		reader: string;
	};

	## The length of a slice. Slices begin at whole multiples of it.
	const slice_duration = 1sec &redef;

	## Carries a finished slice to the node that logs.
	global measured: event(rec: StreamInfo);

	## Lets a protocol add names to a slice, and the notices judge it.
	global examine_stream: hook(rec: StreamInfo);

	## Raised for each row of ros_stream.log.
	global log_stream: event(rec: StreamInfo);

	## The policy hook of ros_stream.log.
	global log_policy_stream: Log::PolicyHook;
}

# In a cluster, the worker that saw a stream's announcement may be this far behind.
const announcement_wait = 100msec;

event zeek_init() &priority=5
	{
	Log::create_stream(STREAM_LOG, Log::Stream($columns=StreamInfo, $ev=log_stream,
	    $path="ros_stream", $policy=log_policy_stream));
	}

event write_slice(rec: StreamInfo)
	{
	hook examine_stream(rec);
	rec$ruid = unique_id("R");
	write_row(STREAM_LOG, rec);
	}

event measured(rec: StreamInfo)
	{
	if ( zeek_is_terminating() )
		event write_slice(rec);
	else
		schedule announcement_wait { write_slice(rec) };
	}
