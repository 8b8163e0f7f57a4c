##! Puts together the announcements that come in DATA_FRAG pieces.

@load ../blind

module RTPS;

export {
	## The largest announcement to put together from fragments, in bytes.
	const max_announcement_size = 131072 &redef;

	## The most announcements to be putting together at a time.
	const max_fragmented = 256 &redef;

	## The pieces of an announcement are dropped after this time.
	const fragment_expiry = 30sec &redef;
}

type Pieces: record {
	size: count;
	have: count &default=0;
	# By offset.
	parts: table[count] of string;
};

global fragments: table[string, count] of Pieces &create_expire=fragment_expiry;

# Returns the whole message with its last piece, and "" before. *cut* is DATA_FRAG's account of the piece.
function reassemble(c: connection, cut: string, le: bool, guid: string,
    number: count, piece: string): string
	{
	local first = bytestring_to_count(cut[:4], le);
	local step = bytestring_to_count(cut[6:8], le);
	local size = bytestring_to_count(cut[8:12], le);

	if ( first == 0 || step < 32 || size > max_announcement_size )
		{
		Reporter::conn_weird(size > max_announcement_size ?
		    "rtps_announcement_too_large" : "rtps_malformed_fragment", c, "",
		    "RTPS");
		return "";
		}

	if ( [guid, number] !in fragments )
		{
		if ( |fragments| >= max_fragmented )
			{
			ROS::limit_reached(ROS::flow_of(c, T), "rtps", "RTPS::max_fragmented");
			clear_table(fragments);
			}

		fragments[guid, number] = Pieces($size=size);
		}

	local pieces = fragments[guid, number];
	local offset = ( first - 1 ) * step;
	local at = 0;

	while ( at < |piece|
	    && at < step * bytestring_to_count(cut[4:6], le)
	    && offset + at < pieces$size )
		{
		if ( offset + at !in pieces$parts )
			{
			pieces$parts[offset + at] = piece[at : at + step];
			pieces$have += |pieces$parts[offset + at]|;
			}

		at += step;
		}

	if ( pieces$have < pieces$size )
		return "";

	delete fragments[guid, number];
	local parts: vector of string;
	at = 0;

	while ( at in pieces$parts )
		{
		parts += pieces$parts[at];
		at += |pieces$parts[at]|;
		}

	return join_string_vec(parts, "")[: pieces$size];
	}
