##! Reads the XML of a call, or of the calls in a multicall.

@load ./methods

module XMLRPC;

type Call: record {
	method: string;
	args: vector of string;
};

const entities: table[string] of string = {
	["amp"] = "&",
	["apos"] = "'",
	["gt"] = ">",
	["lt"] = "<",
	["quot"] = "\"",
};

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
function parse_calls(xml: string): vector of Call
	{
	local calls: vector of Call;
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
			calls += Call($method=method, $args=args);
			method = "";
			args = vector();
			}
		}

	calls += Call($method=method, $args=args);
	return calls;
	}
