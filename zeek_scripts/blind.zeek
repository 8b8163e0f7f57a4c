##! ros_blind.log: traffic that the package saw and could not read.

@load ./main

module ROS;

export {
	redef enum Log::ID += { BLIND_LOG };

	## A row of ros_blind.log.
	type BlindInfo: record {
		## When the traffic was seen.
		ts: time &log;
		## The connection's unique ID.
		uid: string &log;
		## The connection's endpoints.
		id: conn_id &log;
		## This row's unique ID, which is the same in the live feed.
		ruid: string &log &default="";
		## The transport protocol.
		proto: transport_proto &log;
		## The sender.
		src: addr &log;
		## Its port.
		src_port: count &log;
		## The frame's source.
		src_mac: string &log;
		## The receiver.
		dst: addr &log;
		## Its port.
		dst_port: count &log;
		## The frame's destination.
		dst_mac: string &log;
		## The protocol, where that much shows.
		protocol: string &log;
		## bad_checksums, encrypted, compressed, not_decoded or limit.
		reason: string &log;
		## What is missed, or the name of the limit.
		detail: string &log;
	};

	## A blind spot is logged once in this time for each sender.
	const blind_spot_interval = 10min &redef;

	## The most blind spots of each reason to log in that time.
	const max_blind_spots = 100 &redef;

	## Logs a blind spot.
	global blind: function(flow: Flow, protocol: string, reason: string,
	    detail: string);

	## Logs that the option *name* has limited what the package keeps.
	global limit_reached: function(flow: Flow, protocol: string, name: string);

	## Raised for each row of ros_blind.log.
	global log_blind: event(rec: BlindInfo);

	## The policy hook of ros_blind.log.
	global log_policy_blind: Log::PolicyHook;
}

global blind_spots: table[string] of set[addr, string, string]
    &create_expire=blind_spot_interval;

event zeek_init() &priority=5
	{
	Log::create_stream(BLIND_LOG, Log::Stream($columns=BlindInfo, $ev=log_blind,
	    $path="ros_blind", $policy=log_policy_blind));
	}

function is_new_blind_spot(src: addr, protocol: string, reason: string,
    detail: string): bool
	{
	if ( reason !in blind_spots )
		blind_spots[reason] = set();

	local spots = blind_spots[reason];
	if ( |spots| >= max_blind_spots || [src, protocol, detail] in spots )
		return F;

	add spots[src, protocol, detail];
	return T;
	}

function write_blind_spot(flow: Flow, protocol: string, reason: string,
    detail: string)
	{
	write_row(BLIND_LOG, BlindInfo($ts=network_time(), $ruid=unique_id("R"),
	    $uid=flow$uid, $id=flow$id, $proto=flow$proto, $src=flow$src,
	    $src_port=flow$src_port, $src_mac=flow$src_mac, $dst=flow$dst,
	    $dst_port=flow$dst_port, $dst_mac=flow$dst_mac, $protocol=protocol,
	    $reason=reason, $detail=detail));
	}

function blind(flow: Flow, protocol: string, reason: string, detail: string)
	{
	if ( is_new_blind_spot(flow$src, protocol, reason, detail) )
		write_blind_spot(flow, protocol, reason, detail);
	}

function limit_reached(flow: Flow, protocol: string, name: string)
	{
	if ( ! is_new_blind_spot(0.0.0.0, protocol, "limit", name) )
		return;

	write_blind_spot(flow, protocol, "limit", name);
	Reporter::flow_weird("ros_limit_reached", flow$src, flow$dst, name);
	}

# One bad checksum is line noise. Offloading spoils them all.
function check_checksums(c: connection, is_orig: bool, threshold: count)
	{
	if ( threshold > 1 )
		blind(flow_of(c, is_orig), "", "bad_checksums", "run Zeek with -C");
	}

event tcp_multiple_checksum_errors(c: connection, is_orig: bool,
    threshold: count)
	{
	check_checksums(c, is_orig, threshold);
	}

event udp_multiple_checksum_errors(u: connection, is_orig: bool,
    threshold: count)
	{
	check_checksums(u, is_orig, threshold);
	}
