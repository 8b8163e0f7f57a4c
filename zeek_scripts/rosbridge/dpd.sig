signature ros_rosbridge_tls {
  ip-proto == tcp
  dst-port == Rosbridge::ports
  tcp-state originator
  payload /^\x16\x03[\x00-\x04]..\x01/
  event Rosbridge::found_tls
}

signature ros_rosbridge_port {
  ip-proto == tcp
  dst-port == Rosbridge::ports
  payload /^GET /
  event Rosbridge::found
  enable "stream_event"
}

signature ros_websocket {
  ip-proto == tcp
  payload /^GET .*\n[uU][pP][gG][rR][aA][dD][eE]: *[wW][eE][bB][sS]/
  eval Rosbridge::may_serve
  event Rosbridge::found
  enable "stream_event"
}
