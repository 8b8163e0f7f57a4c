##! Disposals that their owner did not send.
##!
##! A robot that has roamed also says goodbye from a new place. What gives a
##! forgery away is that the owner is still there.

@load ./graph

module RTPS;

redef record Participant += {
	# The addresses and MACs from which it has sent anything but disposals.
	places: set[addr, string] &default=set();
	# Disposals that the next sign of life may prove false, by entity id.
	doubts: table[string] of Announcement &default=table();
};

# Messages that were under way may arrive this long after a true disposal.
const linger_time = 1sec;
# A disposal is doubted for this long.
const doubt_time = 1min;

function report_forgery(p: Participant, a: Announcement)
	{
	local n = ROS::notice_row(ROS::Forged_Disposal, a$flow, "rtps", fmt(
	    "A %s on %s was announced as gone, and not by its owner", a$role,
	    p$flow$src));
	n$victim = p$flow$src;
	n$writer = bytestring_to_hexstr(a$guid);
	ROS::report_notice(n);
	}

hook disposed(p: Participant, a: Announcement)
	{
	# A discovery server disposes of those that it has lost touch with.
	if ( a$flow$src in relays && a$sender != p$prefix )
		return;

	local stranger = |p$addresses| > 0
	    && a$flow$src !in p$addresses
	    && [a$flow$src, a$flow$src_mac] !in p$places;

	if ( stranger && a$ts - p$heard < linger_time )
		report_forgery(p, a);
	else if ( |p$doubts| < max_per_participant )
		p$doubts[a$guid[12:]] = a;
	}

hook heard_from(p: Participant, flow: ROS::Flow, ts: time, entity: string)
	{
	if ( |p$places| < max_per_participant )
		add p$places[flow$src, flow$src_mac];

	if ( |p$doubts| == 0 )
		return;

	local unsettled: table[string] of Announcement;

	for ( id, a in p$doubts )
		{
		local still_writes = id == entity
		    && id in p$endpoints
		    && ! p$endpoints[id]$present;

		if ( ts - a$ts > doubt_time )
			next;

		if ( ts - a$ts > linger_time
		    && ( still_writes || [a$flow$src, a$flow$src_mac] !in p$places ) )
			report_forgery(p, a);
		else
			unsettled[id] = a;
		}

	p$doubts = unsettled;
	}
