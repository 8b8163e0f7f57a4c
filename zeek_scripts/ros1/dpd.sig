# Each event must come before the analyzer, which replays what has been buffered.

signature ros_xmlrpc {
  ip-proto == tcp
  payload /^POST (\/(RPC2)? HTTP.*([tT]ext\/xml|[cC]ontent-[eE]ncoding)|.*<methodCall)/
  event XMLRPC::found
  enable "stream_event"
}

# A connection header: its length, and then the length and the name of a field.
signature ros_tcpros {
  ip-proto == tcp
  payload /^...\x00...\x00(callerid|topic|service|md5sum|type|message_definition|latching|tcp_nodelay|persistent|probe)=/
  event TCPROS::found
  enable "stream_event"
}

# A connection whose beginning the tap has missed shows only in its framing.
signature ros_tcpros_under_way {
  ip-proto == tcp
  src-port >= 1024
  dst-port >= 1024
  payload /^./
  eval TCPROS::lacks_beginning
  event TCPROS::suspected
  enable "stream_event"
}
