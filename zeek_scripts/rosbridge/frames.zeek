##! Takes a client's WebSocket frames apart.
##!
##! Zeek's own analyzer needs the handshake, and gives up at a lost segment. Its
##! events would also cost every other WebSocket on the network.

@load ../main

module Rosbridge;

export {
	## This many bytes of each end of a client's message are read.
	const max_operation_size = 4096 &redef;
}

type Message: record {
	compressed: bool;
	size: count &default=0;
	head: string &default="";
	tail: string &default="";
};

type Frames: record {
	# The start of a frame's header that a segment has cut.
	cut: string &default="";
	# Of the current frame: its first byte, its mask, and its bytes that have come and are to come.
	kind: count &default=0;
	mask: string &default="";
	taken: count &default=0;
	left: count &default=0;
	message: Message &optional;
};

# Bits of a frame's first byte, from section 5.2 of RFC 6455.
const FINAL = 0x80;
const COMPRESSED = 0x40;
const CONTROL = 0x08;
const OPCODE = 0x0f;

# *data* lies at *offset* in a frame.
function unmask(data: string, mask: string, offset: count): string
	{
	local key = bytestring_to_count(( mask + mask + mask )[offset % 4 : offset % 4 +
	    8]);
	local padded = data + "\x00\x00\x00\x00\x00\x00\x00";
	local hex = "";
	local at = 0;

	while ( at < |data| )
		{
		hex += fmt("%016x", bytestring_to_count(padded[at : at + 8]) ^ key);
		at += 8;
		}

	return hexstr_to_bytestring(hex)[: |data|];
	}

# Where the mask lies, if any, in the frame that begins at data[at].
function mask_at(data: string, at: count): count
	{
	local short = bytestring_to_count(data[at + 1 : at + 2]) & 0x7f;
	return at + ( short < 126 ? 2 : ( short == 126 ? 4 : 10 ) );
	}

# Whether a segment begins with a client's frame that begins a JSON object.
function begins_operation(data: string): bool
	{
	if ( data[:2] != /[\x01\x81][\x80-\xff]/ )
		return F;

	local at = mask_at(data, 0);
	return /^\{[ \t\r\n]*\x22/ in unmask(data[at + 4 : at + 12], data[at : at + 4], 0);
	}

function add_payload(f: Frames, payload: string)
	{
	local m = f$message;
	local room = max_operation_size - |m$head|;
	m$size += |payload|;

	if ( m$compressed )
		return;

	m$head += unmask(payload[:room], f$mask, f$taken);

	# Only the last bytes of a frame can be those of the message.
	local from = f$left > room + max_operation_size ? f$left - max_operation_size :
	    room;

	if ( from < |payload| )
		m$tail = ( m$tail + unmask(payload[from:], f$mask, f$taken + from) )[
		    -max_operation_size :];
	}

# Returns the messages that end in this segment.
function read_frames(f: Frames, data: string): vector of Message
	{
	local whole: vector of Message;
	local at = 0;
	data = f$cut + data;
	f$cut = "";

	while ( at < |data| )
		{
		if ( f$left == 0 )
			{
			local second = bytestring_to_count(data[at + 1 : at + 2]);
			local mask = mask_at(data, at);
			local start = second >= 0x80 ? mask + 4 : mask;

			if ( start > |data| )
				{
				f$cut = data[at:];
				break;
				}

			f$kind = bytestring_to_count(data[at]);
			f$mask = data[mask:start];
			f$left = mask == at + 2 ? second & 0x7f : bytestring_to_count(data[at + 2 :
			    mask]);
			f$taken = 0;
			at = start;

			# A frame that continues a message has no opcode.
			if ( ( f$kind & OPCODE ) != 0 && ( f$kind & CONTROL ) == 0 )
				f$message = Message($compressed=( f$kind & COMPRESSED ) != 0);
			}

		local size = f$left < |data| - at ? f$left : |data| - at;
		local is_data = f?$message && ( f$kind & CONTROL ) == 0;

		if ( is_data )
			add_payload(f, data[at : at + size]);

		at += size;
		f$taken += size;
		f$left -= size;

		if ( is_data && f$left == 0 && ( f$kind & FINAL ) != 0 )
			{
			whole += f$message;
			delete f$message;
			}
		}

	return whole;
	}
