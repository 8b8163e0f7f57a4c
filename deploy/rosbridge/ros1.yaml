# rosbridge behind nginx.conf and under listen_only.py. Load it with `rosparam load`.
rosbridge_websocket:
  # rosbridge 0.11.17 listens on every interface in spite of this. listen_only.py makes it hold.
  address: 127.0.0.1
  port: 9090
  # Name your robot's topics. Without listen_only.py, leave /cmd_vel out: clients could publish on it.
  topics_glob: "[/scan,/points,/odom,/imu,/joint_states,/cmd_vel,/tf_static]"
  services_glob: "[/rosapi/topics]"
  websocket_ping_interval: 10
rosapi:
  topics_glob: "[/scan,/points,/odom,/imu,/joint_states,/cmd_vel,/tf_static]"
  # An empty list would allow everything.
  services_glob: "[/none]"
  params_glob: "[/none]"
