# rosbridge behind nginx.conf and under listen_only.py. Load it with `--ros-args --params-file`.
rosbridge_websocket:
  ros__parameters:
    address: 127.0.0.1
    port: 9090
    # Name your robot's topics. Without listen_only.py, leave /cmd_vel out: clients could publish on it.
    topics_glob: "[/scan,/points,/odom,/imu,/joint_states,/cmd_vel,/tf_static]"
    services_glob: "[/rosapi/topics]"
    call_services_in_new_thread: true
rosapi:
  ros__parameters:
    topics_glob: "[/scan,/points,/odom,/imu,/joint_states,/cmd_vel,/tf_static]"
    # An empty list would allow everything.
    services_glob: "[/none]"
    params_glob: "[/none]"
