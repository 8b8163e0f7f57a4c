##! The running figures of each stream, which become a row at the end of each slice.

@load ./streams

module ROS;

export {
	## The running figures of one stream. The counts are those of the log.
	type Meter: record {
		protocol: string;
		writer: string;
		flow: Flow;
		node: string &default="";
		topic: string &default="";
		msg_type: string &default="";
		encrypted: bool &default=F;
		## When the open slice ends, or :zeek:see:`ROS::never`.
		end: time &default=never;
		## Its key among the open slices.
		slot: count &default=0;
		first: time &default=never;
		last: time &default=never;
		## The last message of an earlier slice.
		before: time &default=never;
		messages: count &default=0;
		bytes: count &default=0;
		published: count &default=0;
		spacing_max: interval &default=0sec;
		delays: count &default=0;
		delay_sum: interval &default=0sec;
		delay_max: interval &default=0sec;
		gaps: count &default=0;
		repeats: count &default=0;
		heartbeats: count &default=0;
		nacks: count &default=0;
		requests: vector of string &default=vector();
		reader: string &default="";
	};

	## Begins a slice. Call it before counting if network time has reached *m$end*.
	global open_slice: function(m: Meter);

	## Drops the open slice of a stream that a limit has pushed out.
	global discard_slice: function(m: Meter);

	## Counts a message of *size* bytes that is seen *now*, and that its source stamped at *stamp*.
	global count_message: function(m: Meter, size: count, now: time, stamp: time);
}

# The streams with an open slice. Emptied at the end of each slice.
global open_meters: table[count] of Meter &ordered;
global slots = 0;
global slice_end = never;

function close_slice(m: Meter)
	{
	local flow = m$flow;
	local rec = StreamInfo($ts=m$end - slice_duration, $uid=flow$uid, $id=flow$id,
	    $proto=flow$proto, $src=flow$src, $src_port=flow$src_port,
	    $src_mac=flow$src_mac, $dst=flow$dst, $dst_port=flow$dst_port,
	    $dst_mac=flow$dst_mac, $protocol=m$protocol, $node=m$node,
	    $topic=m$topic, $msg_type=m$msg_type, $writer=m$writer,
	    $duration=slice_duration, $messages=m$messages, $bytes=m$bytes,
	    $published=m$published, $gaps=m$gaps, $repeats=m$repeats,
	    $heartbeats=m$heartbeats, $nacks=m$nacks, $encrypted=m$encrypted,
	    $flow=flow, $first=m$first, $last=m$last, $requests=m$requests,
	    $reader=m$reader);

	if ( m$messages > ( m$before == never ? 1 : 0 ) )
		{
		rec$spacing_max = m$spacing_max;
		rec$spacing_mean = m$before == never ? ( m$last - m$first ) / ( m$messages - 1 ) : (
		    m$last - m$before ) / m$messages;
		}

	if ( m$delays > 0 )
		{
		rec$delay_mean = m$delay_sum / m$delays;
		rec$delay_max = m$delay_max;
		}

	m$end = never;
	m$before = m$last;
	m$messages = m$bytes = m$published = m$delays = 0;
	m$gaps = m$repeats = m$heartbeats = m$nacks = 0;
	m$spacing_max = m$delay_sum = 0sec;
	m$requests = vector();

	if ( rec$messages + rec$repeats == 0 )
		return;

	if ( Cluster::is_enabled() )
		Cluster::publish(Cluster::manager_topic, measured, rec);
	else
		event write_slice(rec);
	}

function close_slices()
	{
	for ( _, m in open_meters )
		close_slice(m);

	clear_table(open_meters);
	slice_end = never;
	}

event slice_ended(end: time)
	{
	if ( end == slice_end )
		close_slices();
	}

function open_slice(m: Meter)
	{
	local now = network_time();

	# A packet may come before the timer does.
	if ( now >= slice_end )
		{
		close_slices();
		slice_end = never + ( floor(( now - never ) / slice_duration) + 1 ) *
		    slice_duration;
		schedule slice_end - now { slice_ended(slice_end) };
		}

	m$end = slice_end;
	m$first = now;
	m$slot = ++slots;
	open_meters[m$slot] = m;
	}

function discard_slice(m: Meter)
	{
	if ( m$end != never )
		delete open_meters[m$slot];

	m$end = never;
	}

function count_message(m: Meter, size: count, now: time, stamp: time)
	{
	++m$messages;
	m$bytes += size;

	if ( now - m$last > m$spacing_max && m$last != never )
		m$spacing_max = now - m$last;

	m$last = now;

	if ( stamp == never )
		return;

	local delay = now - stamp;
	m$delay_sum += delay;

	if ( ++m$delays == 1 || delay > m$delay_max )
		m$delay_max = delay;
	}

event zeek_done() &priority=5
	{
	close_slices();
	}
