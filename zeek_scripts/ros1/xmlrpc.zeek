##! Calls to a ROS 1 master or node.
##!
##! The calls are read from the TCP stream, since Zeek's HTTP analyzer leaves
##! alone a connection that it has joined late, and these last for days. Only
##! gzipped calls come by way of that analyzer.

@load base/protocols/http
@load ../calls
@load ../graph
@load ./delivery

module XMLRPC;

export {
	## This many bytes of a call are read. The rest of a larger one is skipped.
	const max_call_size = 262144 &redef;

	## A connection is left alone after this many bytes without a ROS call.
	const max_foreign_bytes = 524288 &redef;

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

	## Raised by the signature for a connection that carries XML-RPC.
	global found: event(state: signature_state, data: string);
}

type Reader: record {
	is_orig: bool;
	# The text since the last whole call.
	parts: vector of string;
	size: count &default=0;
	# Its last bytes, in which the closing tag may have begun.
	tail: string &default="";
	foreign_bytes: count &default=0;
	is_ros: bool &default=F;
};

redef record connection += {
	xmlrpc: Reader &optional;
	xmlrpc_gzipped: bool &optional;
};

const roles: table[string] of string = {
	["registerPublisher"] = "publisher",
	["registerService"] = "service",
	["registerSubscriber"] = "subscriber",
};

const entities: table[string] of string = {
	["amp"] = "&",
	["apos"] = "'",
	["gt"] = ">",
	["lt"] = "<",
	["quot"] = "\"",
};

# No method that is read has more.
const max_arguments = 8;

function unescape(text: string): string
	{
	local pieces = split_string(text[: 8 * ROS::max_name_length], /&/);

	for ( i, piece in pieces )
		{
		local parts = split_string1(piece, /;/);

		if ( i == 0 || |parts| < 2 )
			next;

		if ( parts[0] in entities )
			pieces[i] = entities[parts[0]] + parts[1];
		else if ( parts[0] == /#(x[0-9a-fA-F]{1,6}|[0-9]{1,7})/ )
			{
			local code = parts[0][1] == "x" ? to_count(parts[0][2:], 16) : to_count(
			    parts[0][1:]);
			pieces[i] = ( code < 128 ? hexstr_to_bytestring(fmt("%02x", code)) : "?" ) +
			    parts[1];
			}
		}

	return ROS::printable(join_string_vec(pieces, ""));
	}

function report(c: connection, method: string, args: vector of string)
	{
	# Every ROS method takes the caller's name first.
	if ( method !in effects || |args| == 0 )
		return;

	c$xmlrpc$is_ros = T;
	add c$service["ROS_XMLRPC"];

	while ( |args| < max_arguments )
		args += "";

	local flow = ROS::flow_of(c, c$xmlrpc$is_orig);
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
		return;

	local change = ROS::graph_row(flow, "xmlrpc", roles[registration], present,
	    args[present ? 3 : 2]);
	change$node = args[0];
	change$topic = args[1];

	if ( present && change$role != "service" )
		change$msg_type = ROS::message_type(args[2]);

	ROS::report_graph(change);
	}

# Comments and CDATA could hide a name from a reader that goes by tags.
function plain_xml(xml: string): string
	{
	if ( "<!" !in xml )
		return xml;

	local pieces = split_string(xml, /<!--/);

	for ( i, piece in pieces )
		if ( i > 0 )
			pieces[i] = "-->" in piece ? split_string1(piece, /-->/)[1] : "";

	return gsub(join_string_vec(pieces, ""), /<!\[CDATA\[|\]\]>/, "");
	}

# Walks the tags, and takes each call's first plain values as its arguments.
function parse_call(c: connection, xml: string)
	{
	local method = "";
	local args: vector of string;
	local multicall = F;
	local depth = 0; # of structs: each at the top of a multicall is a call
	local member = "";
	local bare = ""; # the text of a value that may turn out to have no type
	local untyped = F;

	for ( _, piece in split_string(plain_xml(xml), /</) )
		{
		local parts = split_string1(piece, />/);
		if ( |parts| < 2 )
			next;

		local tag = find_first(parts[0], /^\/?[a-zA-Z0-9]*/);
		local is_value = tag in set("string", "int", "i4", "boolean", "double")
		    || ( tag == "/value" && untyped );
		local text = tag == "/value" ? bare : parts[1];

		untyped = tag == "value";
		bare = parts[1];

		if ( is_value )
			{
			if ( multicall && depth == 1 && member == "methodName" )
				method = unescape(text);
			else if ( depth == ( multicall ? 1 : 0 ) && |args| < max_arguments )
				args += unescape(text);
			}
		else if ( tag == "methodName" )
			{
			method = unescape(strip(text));
			multicall = method == "system.multicall";
			args = vector();
			depth = 0;
			}
		else if ( tag == "name" && depth == 1 )
			member = unescape(text);
		else if ( tag == "struct" )
			++depth;
		else if ( tag == "/struct" && depth > 0 && --depth == 0 && multicall )
			{
			report(c, method, args);
			method = "";
			args = vector();
			}
		}

	report(c, method, args);
	}

function finish_call(c: connection, rest: string)
	{
	local reader = c$xmlrpc;

	if ( reader$size < max_call_size )
		parse_call(c, join_string_vec(reader$parts, "") + rest);

	reader$parts = vector();
	reader$size = 0;
	reader$tail = "";
	}

function read_text(c: connection, data: string)
	{
	local reader = c$xmlrpc;

	if ( "</methodCall" in reader$tail + data )
		{
		local calls = split_string(reader$tail + data, /<\/methodCall/);
		calls[0] = calls[0][|reader$tail| :];

		for ( _, text in calls[: -1] )
			finish_call(c, text);

		data = calls[-1];
		}

	reader$tail = ( reader$tail + data[-12 :] )[-12 :];

	if ( reader$size >= max_call_size )
		return;

	reader$parts += data;
	reader$size += |data|;

	if ( reader$size < max_call_size )
		return;

	Reporter::conn_weird("ros_xmlrpc_call_too_large", c, "", "XMLRPC");
	parse_call(c, join_string_vec(reader$parts, ""));
	reader$parts = vector();
	}

function begin_reading(c: connection, is_orig: bool)
	{
	if ( c?$xmlrpc )
		return;

	c$xmlrpc = Reader($is_orig=is_orig);
	++c$ros_readers;
	}

function read_or_leave(c: connection, is_orig: bool, data: string)
	{
	local reader = c$xmlrpc;

	if ( is_orig == reader$is_orig )
		read_text(c, data);

	reader$foreign_bytes += |data|;

	if ( reader$is_ros || reader$foreign_bytes <= max_foreign_bytes )
		return;

	delete c$xmlrpc;
	ROS::release_stream(c);
	}

event found(state: signature_state, data: string)
	{
	begin_reading(state$conn, state$is_orig);
	}

event stream_deliver(c: connection, is_orig: bool, data: string)
	{
	if ( c?$xmlrpc )
		read_or_leave(c, is_orig, data);
	}

event http_header(c: connection, is_orig: bool, name: string, value: string)
	{
	if ( name == "CONTENT-ENCODING" && is_orig )
		c$xmlrpc_gzipped = T;
	}

event gunzipped(f: fa_file, data: string)
	{
	for ( _, c in f$conns )
		if ( c?$xmlrpc )
			read_or_leave(c, T, data);
	}

event file_over_new_connection(f: fa_file, c: connection, is_orig: bool)
	{
	if ( ! is_orig || ! c?$xmlrpc_gzipped )
		return;

	delete c$xmlrpc_gzipped;
	begin_reading(c, T);
	Files::add_analyzer(f, Files::ANALYZER_DATA_EVENT, Files::AnalyzerArgs(
	    $stream_event=gunzipped));
	}
