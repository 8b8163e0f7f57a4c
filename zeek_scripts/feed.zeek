##! The live feed: each row of the package's logs, to Zeek's WebSocket clients.
##!
##! Load this beside the package. The socket has no authentication, and whoever
##! reaches it can send Zeek events, so it is not opened unless asked for.

@load base/misc/version
@load ./__load__

module ROS;

export {
	## The topic that clients subscribe to.
	const feed_topic = "corrobot.rows" &redef;

	## Where to listen. Reach it from another host through SSH or a TLS proxy.
	const feed_address = 127.0.0.1 &redef;

	## The port to listen on. Set it to 0/tcp where zeekctl already listens.
	const feed_port = 27759/tcp &redef;

	## One row of any of the logs, as JSON with the log's column names.
	global row: event(json: string);
}

# From 8.1, a Zeek that runs alone has no backend to publish with.
@if ( Version::number >= 80100 )
@if ( Cluster::backend == Cluster::CLUSTER_BACKEND_NONE )
redef Cluster::backend = Cluster::CLUSTER_BACKEND_BROKER;
@endif
@endif

event zeek_init() &priority=-20
	{
	if ( feed_port == 0/tcp
	    || ( Cluster::is_enabled() && Cluster::local_node_type() != Cluster::MANAGER ) )
		return;

	if ( ! Cluster::listen_websocket(Cluster::WebSocketServerOptions(
	    $listen_addr=feed_address, $listen_port=feed_port)) )
		Reporter::error(fmt("The ROS feed cannot listen on %s:%d. Set ROS::feed_port to a free port, or to 0/tcp.",
		    feed_address, feed_port));
	}

hook written(rec: any)
	{
	Cluster::publish(feed_topic, row, to_json(rec, T, /^_/, T));
	}
