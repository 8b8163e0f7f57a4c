##! Finds the calls to a ROS 1 master or node. Replies name nothing that is logged.
##!
##! The calls are read from the TCP stream, since Zeek's HTTP analyzer leaves
##! alone a connection that it has joined late, and these last for days. Only
##! gzipped calls come by way of that analyzer.

@load base/protocols/http
@load ../delivery
@load ./xml

module XMLRPC;

export {
	## This many bytes of a call are read. The rest of a larger one is skipped.
	const max_call_size = 262144 &redef;

	## A connection is left alone after this many bytes without a ROS call.
	const max_foreign_bytes = 524288 &redef;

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

const request_start = /^POST \/(RPC2)? HTTP.*[tT]ext\/xml/s;

function read_calls(c: connection, xml: string)
	{
	local flow = ROS::flow_of(c, c$xmlrpc$is_orig);

	for ( _, call in parse_calls(xml) )
		if ( report(flow, call$method, call$args) )
			{
			c$xmlrpc$is_ros = T;
			add c$service["ROS_XMLRPC"];
			}
	}

function finish_call(c: connection, rest: string)
	{
	local reader = c$xmlrpc;

	if ( reader$size < max_call_size )
		read_calls(c, join_string_vec(reader$parts, "") + rest);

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
	read_calls(c, join_string_vec(reader$parts, ""));
	reader$parts = vector();
	}

function begin_reading(c: connection, is_orig: bool)
	{
	if ( c?$xmlrpc )
		return;

	c$xmlrpc = Reader($is_orig=is_orig);
	ROS::hold_stream(c);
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

hook ROS::recognise(c: connection, is_orig: bool, probe: ROS::Probe,
    data: string)
	{
	if ( ! starts_with(data, "POST /") || request_start !in data )
		return;

	begin_reading(c, is_orig);
	break;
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
