signature ros_rosbridge_tls {
  ip-proto == tcp
  dst-port == Rosbridge::ports
  tcp-state originator
  payload /^\x16\x03[\x00-\x04]..\x01/
  event Rosbridge::found_tls
}
