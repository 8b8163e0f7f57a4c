##! Gives streams, service requests and notices the names that discovery has told.

@load ../calls
@load ./participants

module RTPS;

function report_requests(rec: ROS::StreamInfo)
	{
	for ( _, request in rec$requests )
		{
		local call = ROS::service_row(rec$flow, "rtps", rec$topic);
		call$ts = rec$last;
		call$node = rec$node;

		if ( rec?$domain )
			call$domain = rec$domain;

		if ( "parameter" in call$method
		    && call$method != "list_parameters"
		    && parameter_name(request) != "" )
			call$topic = parameter_name(request);

		ROS::report_call(call);
		}
	}

hook ROS::examine_stream(rec: ROS::StreamInfo) &priority=5
	{
	if ( rec$protocol != "rtps" )
		return;

	local guid = hexstr_to_bytestring(rec$writer);
	local prefix = guid[:12];

	if ( prefix !in participants )
		return;

	local p = participants[prefix];
	local entity = guid[12:];
	p$active = T;
	rec$node = node_of(p, entity);

	if ( p?$domain )
		rec$domain = p$domain;

	if ( entity in p$endpoints )
		{
		local known = p$endpoints[entity];
		rec$topic = ros_topic(known$topic);
		rec$msg_type = known$msg_type;

		if ( |rec$requests| > 0 && is_request(known$topic) )
			report_requests(rec);
		}
	else if ( rec$reader[:12] in participants
	    && rec$reader[12:] in participants[rec$reader[:12]]$endpoints )
		{
		# The tap has lost the writer's one announcement, but its reader takes the same topic.
		local reader = participants[rec$reader[:12]]$endpoints[rec$reader[12:]];
		rec$topic = ros_topic(reader$topic);
		rec$msg_type = reader$msg_type;
		}

	if ( rec$messages > 0 )
		hook heard_from(p, rec$flow, rec$last, entity);
	}

hook ROS::own_addresses(rec: ROS::StreamInfo, addresses: set[addr])
	{
	local prefix = rec$protocol == "rtps" ? hexstr_to_bytestring(rec$writer[:24]) : "";

	if ( prefix in participants )
		addresses += participants[prefix]$addresses;
	}

hook ROS::examine_notice(rec: ROS::NoticeInfo)
	{
	local guid = rec$protocol == "rtps" && rec?$writer ? hexstr_to_bytestring(
	    rec$writer) : "";

	if ( guid[:12] !in participants )
		return;

	local p = participants[guid[:12]];
	rec$node = node_of(p, guid[12:]);

	if ( p?$domain )
		rec$domain = p$domain;

	if ( guid[12:] in p$endpoints )
		rec$topic = ros_topic(p$endpoints[guid[12:]]$topic);
	}
