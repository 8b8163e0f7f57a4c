"""rclpy nodes for the captures: `ros2.py ROLE SECONDS`."""

import sys
import time

import rclpy
from std_msgs.msg import String

MESSAGES = 50

if __name__ == "__main__":
    role, seconds = sys.argv[1], float(sys.argv[2])
    rclpy.init(args=[])
    node = rclpy.create_node(role, namespace="/robot1", start_parameter_services=False, enable_rosout=False)
    if role == "talker":
        publisher = node.create_publisher(String, "chatter", MESSAGES)
        while not publisher.get_subscription_count():
            time.sleep(0.1)
        time.sleep(1)
        for number in range(MESSAGES):
            publisher.publish(String(data=f"word {number}"))
            time.sleep(seconds / MESSAGES)
    else:
        node.create_subscription(String, "chatter", lambda _: None, MESSAGES)
        time.sleep(seconds)
    node.destroy_node()
    rclpy.shutdown()
