##! Ends the delivery of a TCP stream that has turned out to be of no interest.

module ROS;

export {
	## Tells that one reader is done with a connection. With the last, delivery stops.
	global release_stream: function(c: connection);
}

redef record connection += {
	# How many of the package's parsers are reading this connection.
	ros_readers: count &default=0;
};

function release_stream(c: connection)
	{
	if ( --c$ros_readers > 0 || ! connection_exists(c$id) )
		return;

	local analyzer = lookup_connection_analyzer_id(c$id,
	    Analyzer::ANALYZER_STREAM_EVENT);

	if ( analyzer != 0 )
		disable_analyzer(c$id, analyzer, F);
	}
