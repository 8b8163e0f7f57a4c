##! What each method of the ROS 1 master, parameter and node APIs means for the logs.

@load ../blind
@load ../calls
@load ../graph

module XMLRPC;

export {
	## The methods of the master, parameter and node APIs, and what each does.
	const effects: table[string] of string = {
		["deleteParam"] = "set_parameter",
		["paramUpdate"] = "set_parameter",
		["setParam"] = "set_parameter",
		["shutdown"] = "shutdown",
		["publisherUpdate"] = "register",
		["registerPublisher"] = "register",
		["registerService"] = "register",
		["registerSubscriber"] = "register",
		["requestTopic"] = "register",
		["subscribeParam"] = "register",
		["unregisterPublisher"] = "register",
		["unregisterService"] = "register",
		["unregisterSubscriber"] = "register",
		["unsubscribeParam"] = "register",
		["getBusInfo"] = "read",
		["getBusStats"] = "read",
		["getMasterUri"] = "read",
		["getName"] = "read",
		["getParam"] = "read",
		["getParamNames"] = "read",
		["getPid"] = "read",
		["getPublications"] = "read",
		["getPublishedTopics"] = "read",
		["getSubscriptions"] = "read",
		["getSystemState"] = "read",
		["getTopicTypes"] = "read",
		["getUri"] = "read",
		["hasParam"] = "read",
		["lookupNode"] = "read",
		["lookupService"] = "read",
		["searchParam"] = "read",
	} &redef;
}

const roles: table[string] of string = {
	["registerPublisher"] = "publisher",
	["registerService"] = "service",
	["registerSubscriber"] = "subscriber",
};

# No method that is read has more.
const max_arguments = 8;

# Returns whether it is a ROS call.
function report(flow: ROS::Flow, method: string, args: vector of string): bool
	{
	# Every ROS method takes the caller's name first.
	if ( method !in effects || |args| == 0 )
		return F;

	while ( |args| < max_arguments )
		args += "";

	local call = ROS::call_row(flow, "xmlrpc", method, effects[method]);
	call$node = args[0];

	if ( method != "shutdown" )
		call$topic = args[1];
	else if ( args[0] == "/master"
	    && "new node registered with same name" in args[1] )
		{
		call$replaced = T;
		call$topic = find_first(args[1], /^\[[^\]]*\]/)[1 : -1];
		}

	if ( ROS::log_parameter_values
	    && ( method == "setParam" || method == "paramUpdate" ) )
		call$value = args[2];

	if ( method == "requestTopic" && args[2] == "UDPROS" )
		ROS::blind(flow, "udpros", "not_decoded", args[1]);

	ROS::report_call(call);

	local present = ! starts_with(method, "un");
	local registration = present ? method : method[2:];

	if ( registration !in roles )
		return T;

	local change = ROS::graph_row(flow, "xmlrpc", roles[registration], present,
	    args[present ? 3 : 2]);
	change$node = args[0];
	change$topic = args[1];

	if ( present && change$role != "service" )
		change$msg_type = ROS::message_type(args[2]);

	ROS::report_graph(change);
	return T;
	}
