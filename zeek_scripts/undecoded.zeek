##! Robot protocols that are named and not decoded.

@load ./blind

module ROS;

export {
	## Raised by the signatures, with the protocol's name.
	global found_undecoded: event(state: signature_state, msg: string,
	    data: string);

	## Whether a Zenoh session's first message has the length that it states.
	global is_zenoh_batch: function(state: signature_state, data: string): bool;

	## Whether a UDPROS datagram holds exactly the one message that it states.
	global is_udpros_message: function(state: signature_state, data: string): bool;
}

@load-sigs ./undecoded.sig

function is_zenoh_batch(state: signature_state, data: string): bool
	{
	return bytestring_to_count(data[:2], T) + 2 == |data|;
	}

function is_udpros_message(state: signature_state, data: string): bool
	{
	return bytestring_to_count(data[8:12], T) + 12 == |data|;
	}

event found_undecoded(state: signature_state, msg: string, data: string)
	{
	add state$conn$service[to_upper(msg)];
	blind(flow_of(state$conn, state$is_orig), msg, "not_decoded", "");
	}
