signature ros_rtps {
  ip-proto == udp
  payload /^RTPS[\x01\x02]/
  event RTPS::found
}
