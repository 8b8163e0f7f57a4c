##! Knows the start of a TCPROS message by its look, where nothing has said that one is due.

@load ../main

module TCPROS;

export {
	## A length prefix above this means that the framing is lost.
	const max_message_size = 268435456 &redef;
}

# Where the next message would begin, and how many in a row have fitted.
type Fit: record {
	due: count &default=0;
	fitted: count &default=0;
};

# The length prefix, a transform's count if any, then the header: number, stamp and frame name.
const head_size = 40;
const HEADER_STAMP = 8;
const TRANSFORM_STAMP = 12;

# A header's nanoseconds, and the length and first letter of its frame's name.
const stamp_and_frame =
    /...[\x00-\x3b]([\x01-\x7f]\x00\x00\x00[\/a-zA-Z]|\x00\x00\x00\x00)/s;

# The size of geometry_msgs/Twist.
const twist_size = 48;

# Where a stamp lies in what seems to be the start of a message, or zero.
function guess_stamp_at(head: string): count
	{
	local size = bytestring_to_count(head[:4], T);

	if ( size < 16 || size > max_message_size )
		return 0;

	if ( head[12:21] == stamp_and_frame && head[16:20] != "\x00\x00\x00\x00" )
		return HEADER_STAMP;

	if ( head[4:8] == /[\x01-\x7f]\x00\x00\x00/
	    && head[16:25] == stamp_and_frame
	    && head[20:24] != "\x00\x00\x00\x00" )
		return TRANSFORM_STAMP;

	return head[12:20] == stamp_and_frame && head[8:12] != "\x00\x00\x00\x00" &&
	    head[12:16] != "\x00\x00\x00\x00" ? HEADER_STAMP : 0;
	}

# Whether the segment at *start* is the second in a row, or without a stamp the third, to
# begin a ROS message. Other protocols have length prefixes too, so a message without
# a stamp must be a Twist or a String, or come from a port that is *known* to publish.
function fits_messages(fit: Fit, start: count, data: string, known: bool): bool
	{
	local size = bytestring_to_count(data[:4], T);
	local stamped = size <= max_message_size
	    && guess_stamp_at(data[:head_size]) != 0;

	if ( ! stamped && start < fit$due )
		return F;

	if ( ! stamped
	    && ( |data| != size + 4 || ! ( known || size == twist_size || bytestring_to_count(data[4:8], T) + 4 == size ) ) )
		{
		fit$fitted = 0;
		return F;
		}

	# Several messages of one size may have gone by, sharing segments.
	fit$fitted = start >= fit$due && ( start - fit$due ) % ( size + 4 ) == 0 ?
	    fit$fitted + 1 : 1;
	fit$due = start + size + 4;
	return fit$fitted >= ( stamped ? 2 : 3 );
	}
