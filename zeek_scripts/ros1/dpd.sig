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
