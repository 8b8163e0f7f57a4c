# Here and wherever a signature enables stream_event, its event must come first:
# the analyzer replays what has been buffered.
signature ros_under_way {
  ip-proto == tcp
  src-port >= 1024
  dst-port >= 1024
  payload /^./
  eval ROS::lacks_beginning
  event ROS::joined
  enable "stream_event"
}
