"""A node is a process on a real ROS stack. It carries serialised messages, and the lab does the thinking."""
