"""Test equipment: a simulated robot, real ROS stacks to run it on, and attacks to stage against it."""
