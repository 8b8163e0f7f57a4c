# A batch's length, InitSyn, the version, and the sender's role and id.
signature ros_zenoh {
  ip-proto == tcp
  tcp-state originator
  payload /^.\x00[\x01\x41\x81\xc1][\x08\x09]./
  eval ROS::is_zenoh_batch
  event ROS::found_undecoded "zenoh"
}

signature ros_zenoh_scouting {
  ip-proto == udp
  dst-port == 7446
  payload /^[\x01\x81][\x08\x09]/
  event ROS::found_undecoded "zenoh"
}

# A connection id, DATA0, a message id, one block, and the message's length.
signature ros_udpros {
  ip-proto == udp
  payload /^....\x00.\x01\x00..\x00\x00/
  eval ROS::is_udpros_message
  event ROS::found_undecoded "udpros"
}

signature ros_rtps_over_tcp {
  ip-proto == tcp
  payload /^RTCP...\x00/
  event ROS::found_undecoded "rtps_tcp"
}
