##! The notices, and ros_notice.log, which repeats each while its cause lasts.

@load base/frameworks/notice
@load ../main
@load ../blind

module ROS;

export {
	redef enum Notice::Type += {
		## One writer's messages come from a second host or MAC.
		Second_Source,
		## The same message was seen with two different contents.
		Altered_Message,
		## Another host has taken the name of a running node.
		Node_Taken_Over,
		## A ROS 1 node or master was told to shut down.
		Shutdown_Call,
		## Someone other than its owner has announced that a DDS entity is gone.
		Forged_Disposal,
		## One host asks many different questions about the graph.
		Enumeration,
		## Participants, nodes or endpoints appear faster than robots start.
		Discovery_Flood,
		## A host that is not allowed to publishes on a protected topic.
		Unlisted_Publisher,
	};

	redef enum Log::ID += { NOTICE_LOG };

	## A row of ros_notice.log.
	type NoticeInfo: record {
		## When it was noticed.
		ts: time &log;
		## The connection's unique ID.
		uid: string &log;
		## The connection's endpoints.
		id: conn_id &log;
		## This row's unique ID, which is the same in the live feed.
		ruid: string &log &default="";
		## The transport protocol.
		proto: transport_proto &log;
		## The suspect's address. If only the MAC gives it away, this is the victim's.
		src: addr &log;
		## Its port.
		src_port: count &log;
		## The frame's source.
		src_mac: string &log;
		## To whom the suspect sent.
		dst: addr &log;
		## Its port.
		dst_port: count &log;
		## The frame's destination.
		dst_mac: string &log;
		## The protocol in which it was noticed.
		protocol: string &log;
		## The DDS domain.
		domain: count &log &optional;
		## The node concerned.
		node: string &log &default="";
		## The topic concerned.
		topic: string &log &default="";
		## The notice's name in lower case.
		kind: string &log;
		## The host that is imitated or acted on.
		victim: addr &log &optional;
		## What happened, in words.
		msg: string &log;
		## The type in notice.log.
		note: Notice::Type;
		## The RTPS writer concerned, from which the names are filled in.
		writer: string &optional;
	};

	## ros_notice.log and the live feed repeat a notice this often at most.
	const notice_interval = 2sec &redef;

	## notice.log repeats a notice about one suspect this often at most.
	option notice_suppression = 15min;

	## The most notices of one type to have running at a time.
	const max_notices = 200 &redef;

	## Begins a notice. The source of *flow* is the suspect.
	global notice_row: function(note: Notice::Type, flow: Flow, protocol: string,
	    msg: string): NoticeInfo;

	## Raises a notice, unless it has just been raised.
	global report_notice: function(rec: NoticeInfo);

	## Carries a notice to the node that logs.
	global noticed: event(rec: NoticeInfo);

	## Lets a protocol add names to a notice. It is dropped if a handler breaks.
	global examine_notice: hook(rec: NoticeInfo);

	## Raised for each row of ros_notice.log.
	global log_notice: event(rec: NoticeInfo);

	## The policy hook of ros_notice.log.
	global log_policy_notice: Log::PolicyHook;
}

# The causes that each type has been raised for since *since*.
type Raised: record {
	since: time;
	causes: set[addr, string, string, string];
};

global raised: table[Notice::Type] of Raised &create_expire=1min;

event zeek_init() &priority=5
	{
	Log::create_stream(NOTICE_LOG, Log::Stream($columns=NoticeInfo, $ev=log_notice,
	    $path="ros_notice", $policy=log_policy_notice));
	}

function apart(a: time, b: time): interval
	{
	return a > b ? a - b : b - a;
	}

function notice_row(note: Notice::Type, flow: Flow, protocol: string,
    msg: string): NoticeInfo
	{
	return NoticeInfo($ts=network_time(), $uid=flow$uid, $id=flow$id,
	    $proto=flow$proto, $src=flow$src, $src_port=flow$src_port,
	    $src_mac=flow$src_mac, $dst=flow$dst, $dst_port=flow$dst_port,
	    $dst_mac=flow$dst_mac, $protocol=protocol, $kind=to_lower(cat(note)[
	    |"ROS::"| :]), $msg=msg, $note=note);
	}

event noticed(rec: NoticeInfo)
	{
	local now = network_time();

	if ( rec$note in Notice::ignored_types || ! hook examine_notice(rec) )
		return;

	if ( rec$note !in raised || now - raised[rec$note]$since >= notice_interval )
		raised[rec$note] = Raised($since=now);

	local causes = raised[rec$note]$causes;
	if ( |causes| >= max_notices
	    || [rec$src, rec$src_mac, rec$node, rec$topic] in causes )
		return;

	add causes[rec$src, rec$src_mac, rec$node, rec$topic];
	rec$ruid = unique_id("R");
	write_row(NOTICE_LOG, rec);

	NOTICE(Notice::Info($note=rec$note, $ts=rec$ts, $uid=rec$uid, $id=rec$id,
	    $src=rec$src, $dst=rec$dst, $msg=rec$msg, $sub=fmt(
	    "topic=%s node=%s mac=%s", rec$topic, rec$node, rec$src_mac),
	    $identifier=cat(rec$src, rec$src_mac),
	    $suppress_for=notice_suppression));
	}

function report_notice(rec: NoticeInfo)
	{
	if ( Cluster::local_node_type() == Cluster::WORKER )
		Cluster::publish(Cluster::manager_topic, noticed, rec);
	else
		event noticed(rec);
	}
