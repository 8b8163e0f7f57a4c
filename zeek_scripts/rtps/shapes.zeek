##! The quick way through the datagrams of a steady stream.
##!
##! Each expression costs a datagram some 30 ns, and each slice 100. A stream
##! sends the same layout again and again, so the walk is remembered as a Shape,
##! and a datagram that fits one is read at its offsets.

@load ./datagrams

module RTPS;

export {
	## The most layouts to remember of one connection. Others are parsed in full.
	const max_shapes = 64 &redef;
}

# A little-endian datagram of INFO_TS and one DATA, with nothing that matters but these.
# Offsets are of type int, which a slice takes without conversion.
type Shape: record {
	path: Path;
	is_orig: bool;
	size: count;
	# The bytes before the stamp.
	head: string;
	stamp_at: int;
	number_at: int;
	start: int;
	end: int;
	# The header of the one submessage that may follow.
	trailer: string;
	trailer_end: int;
	heartbeat: bool;
};

type Shapes: record {
	# Where the DATA's first bytes lie: its length, reader and writer.
	at: int;
	key_end: int;
	known: table[string] of Shape;
};

redef record connection += {
	rtps_shapes: Shapes &optional;
};

const plain_head = /RTPS.{16}(\x0e\x01\x0c\x00.{12})?\x09\x01\x08\x00.{8}\x15\x05..\x00\x00\x10\x00/s;

hook steady(c: connection, is_orig: bool, d: string, at: count, end: count,
    path: Path)
	{
	local trailer = d[end : end + 4];
	local kind = bytestring_to_count(trailer[:1]);
	local ends_there = end + 4 + bytestring_to_count(trailer[2:], T) == |d|;

	if ( d[: at + 8] != plain_head
	    || ( end != |d| && ! ( ends_there && ( kind == HEARTBEAT || kind >= VENDOR_SPECIFIC ) ) ) )
		return;

	if ( ! c?$rtps_shapes
	    || c$rtps_shapes$at != at
	    || |c$rtps_shapes$known| >= max_shapes )
		c$rtps_shapes = Shapes($at=at, $key_end=at + 16);

	c$rtps_shapes$known[d[at : at + 16]] = Shape($path=path, $is_orig=is_orig,
	    $size=|d|, $head=d[: at - 8], $stamp_at=at - 8, $number_at=at + 20,
	    $start=at + 24, $end=end, $trailer_end=end + 4, $trailer=trailer,
	    $heartbeat=kind == HEARTBEAT);
	}

event udp_contents(u: connection, is_orig: bool, contents: string)
    &group="RTPS::datagrams"
	{
	if ( u?$rtps_shapes )
		{
		local shapes = u$rtps_shapes;
		local key = contents[shapes$at : shapes$key_end];

		if ( key in shapes$known )
			{
			local shape = shapes$known[key];
			local path = shape$path;

			if ( |contents| == shape$size
			    && is_orig == shape$is_orig
			    && starts_with(contents, shape$head)
			    && ( shape$trailer == "" || contents[shape$end : shape$trailer_end] == shape$trailer )
			    && get_current_packet()$data[6:ROS::mac_bytes] == path$mac
			    && ! path$forgotten )
				{
				local now = network_time();
				local payload = contents[shape$start : shape$end];

				if ( now >= path$meter$end )
					begin_slice(u, is_orig, path);

				take_message(path, bytestring_to_count(contents[shape$number_at :
				    shape$start], T), |payload|, now, stamp_of(
				    bytestring_to_count(contents[shape$stamp_at :
				    shapes$at], T)), 1, payload);

				if ( shape$heartbeat )
					++path$meter$heartbeats;

				return;
				}
			}
		}

	if ( starts_with(contents, "RTPS") )
		parse_datagram(u, is_orig, contents);
	}
