##! One host that maps another's graph.
##!
##! Consoles and recorders poll, so the same question asked again counts once.

@load ../calls
@load ./main

module ROS;

export {
	## The calls that list what exists. Nodes need none of them to work.
	const survey_methods = {
		"getBusInfo",
		"getBusStats",
		"getMasterUri",
		"getParamNames",
		"getPublications",
		"getPublishedTopics",
		"getSubscriptions",
		"getSystemState",
		"getTopicTypes",
		"lookupNode",
		"list_parameters",
		"get_param_names",
		"node_details",
		"nodes",
		"publishers",
		"services",
		"subscribers",
		"topics",
	} &redef;

	## This many different questions from one host to another are an enumeration.
	option enumeration_threshold = 6;

	## The time in which they are counted.
	const enumeration_window = 1min &redef;

	## Hosts that may enumerate, such as an operator's console.
	option enumeration_hosts: set[subnet] = {};

	## The most pairs of hosts whose questions are counted.
	const max_surveys = 10000 &redef;
}

global surveys: table[addr, addr] of set[string]
    &create_expire=enumeration_window;

hook examine_call(rec: CallInfo)
	{
	if ( rec$method !in survey_methods
	    || rec$effect != "read"
	    || rec$src in enumeration_hosts )
		return;

	if ( [rec$src, rec$dst] !in surveys )
		{
		if ( |surveys| >= max_surveys )
			{
			limit_reached(rec$flow, rec$protocol, "ROS::max_surveys");
			clear_table(surveys);
			}

		surveys[rec$src, rec$dst] = set();
		}

	local questions = surveys[rec$src, rec$dst];

	# Each ROS 1 node has a port of its own, so the same question to two nodes is two.
	if ( |questions| < enumeration_threshold )
		add questions[cat(rec$method, rec$topic, rec$protocol == "xmlrpc" ?
		    rec$dst_port : 0)];

	if ( |questions| < enumeration_threshold )
		return;

	local n = notice_row(Enumeration, rec$flow, rec$protocol, fmt(
	    "%s is listing the nodes, topics or parameters of %s", rec$src,
	    rec$dst));
	n$victim = rec$dst;
	report_notice(n);
	}
