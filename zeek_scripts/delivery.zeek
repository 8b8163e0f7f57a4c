##! Which TCP streams are handed to scripts, and for how long.
##!
##! A signature finds a protocol by a connection's first bytes. Where the tap
##! has missed those, the protocols are offered some of its segments instead.

@load ./main

module ROS;

export {
	## A connection that was joined under way is left alone if this many
	## segments have shown no ROS.
	const max_probed_segments = 200 &redef;

	## One direction of a connection whose protocol is not yet known.
	type Probe: record {
		segments: count &default=0;
		## The bytes before the segment on offer, lost ones too.
		offset: count &default=0;
	};

	## Offers a segment. A protocol that knows it calls :zeek:see:`ROS::hold_stream`,
	## breaks, and is then handed the segment by :zeek:see:`stream_deliver`.
	global recognise: hook(c: connection, is_orig: bool, probe: Probe,
	    data: string);

	## Tells that one more reader wants a connection.
	global hold_stream: function(c: connection);

	## Tells that one reader is done with a connection. With the last, delivery stops.
	global release_stream: function(c: connection);

	## Raised by the signatures for a connection whose beginning was missed.
	global joined: event(state: signature_state, data: string);

	## Whether the tap has lost the originator's first bytes.
	global begins_with_gap: function(state: signature_state, data: string): bool;
}

@load-sigs ./delivery.sig

type Probes: record {
	orig: Probe &default=Probe();
	resp: Probe &default=Probe();
};

redef record connection += {
	ros_readers: count &default=0;
	ros_probes: Probes &optional;
};

function stop_delivery(c: connection)
	{
	if ( ! connection_exists(c$id) )
		return;

	local analyzer = lookup_connection_analyzer_id(c$id,
	    Analyzer::ANALYZER_STREAM_EVENT);

	if ( analyzer != 0 )
		disable_analyzer(c$id, analyzer, F);
	}

function hold_stream(c: connection)
	{
	++c$ros_readers;
	delete c$ros_probes;
	}

function release_stream(c: connection)
	{
	if ( --c$ros_readers == 0 )
		stop_delivery(c);
	}

function begins_with_gap(state: signature_state, data: string): bool
	{
	return "G" in state$conn$history;
	}

event joined(state: signature_state, data: string)
	{
	if ( state$conn$ros_readers == 0 && ! state$conn?$ros_probes )
		state$conn$ros_probes = Probes();
	}

event stream_deliver(c: connection, is_orig: bool, data: string) &priority=5
	{
	if ( ! c?$ros_probes )
		return;

	local both = c$ros_probes;
	local probe = is_orig ? both$orig : both$resp;

	if ( ! hook recognise(c, is_orig, probe, data) )
		return;

	probe$offset += |data|;

	# Topics go one way only, and the others show within a few turns.
	if ( ++probe$segments > max_probed_segments
	    || ( both$orig$segments > 3 && both$resp$segments > 3 ) )
		{
		delete c$ros_probes;
		stop_delivery(c);
		}
	}

event stream_undelivered(c: connection, is_orig: bool, seq: count, len: count)
	{
	if ( c?$ros_probes )
		( is_orig ? c$ros_probes$orig : c$ros_probes$resp )$offset += len;
	}
