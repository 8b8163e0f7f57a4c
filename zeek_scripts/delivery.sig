# Here and wherever a signature enables stream_event, its event must come first:
# the analyzer replays what has been buffered.

# The first packet of a direction has ACK and no SYN. Zeek also matches what a
# WebSocket or a proxy carries, under a header that has neither.
signature ros_under_way {
  ip-proto == tcp
  header tcp[13:1] & 18 == 16
  src-port >= 1024
  dst-port >= 1024
  payload /^./
  event ROS::joined
  enable "stream_event"
}

signature ros_opening_lost {
  ip-proto == tcp
  header tcp[13:1] & 18 == 2
  src-port >= 1024
  dst-port >= 1024
  tcp-state originator
  payload /^./
  eval ROS::begins_with_gap
  event ROS::joined
  enable "stream_event"
}
