"""rospy nodes for the captures: `ros1.py ROLE NAME SECONDS`."""

import os
import socket
import struct
import sys
import time
import xmlrpc.client
from contextlib import suppress
from xml.parsers.expat import ExpatError

import rospy
from geometry_msgs.msg import Twist
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger

MESSAGES = 100


def talker(seconds):
    """Sends exactly MESSAGES on each topic, once `listeners` have connected."""
    topics = {"/points": PointCloud2, "/chatter": String, "/cmd_vel": Twist}
    out = {name: rospy.Publisher(name, kind, queue_size=MESSAGES) for name, kind in topics.items()}
    latched = rospy.Publisher("/map_name", String, queue_size=1, latch=True)
    latched.publish("hall")
    rospy.Service("/reset", Trigger, lambda _: (True, ""))
    listeners = int(os.environ.get("LISTENERS", "1"))
    while any(publisher.get_num_connections() < listeners for publisher in out.values()):
        rospy.sleep(0.1)
    rospy.sleep(0.5)
    for number in range(MESSAGES):
        cloud = PointCloud2(data=bytes(range(1, 251)) * (40 + number % 7))
        cloud.header.frame_id, cloud.header.stamp = "laser", rospy.Time.now()
        out["/points"].publish(cloud)
        out["/chatter"].publish("word " * (1 + number % 9))
        out["/cmd_vel"].publish(Twist())
        rospy.sleep(seconds / MESSAGES)
    rospy.sleep(0.5)


def listener(seconds):
    for topic in "/points", "/chatter", "/cmd_vel", "/map_name":
        rospy.Subscriber(topic, rospy.AnyMsg, lambda _: None)
    rospy.sleep(seconds)


def operator(_):
    rospy.wait_for_service("/reset")
    reset = rospy.ServiceProxy("/reset", Trigger, persistent=True)
    reset(), reset()
    rospy.set_param("/wifi/password", "hunter2-secret")
    rospy.set_param("/robot_description", "<link/>" * 2000)
    rospy.get_param("/robot_description")  # the master gzips its reply
    transport = xmlrpc.client.Transport()
    transport.encode_threshold = 0
    master = xmlrpc.client.ServerProxy(os.environ["ROS_MASTER_URI"], transport)
    master.setParam("/operator", "/gzipped", 1)


def udp_listener(seconds):
    """Asks for UDPROS itself: Debian's roscpp ends base64 with a zero, so that no node reads its request."""
    fields = "callerid=/by_hand", "md5sum=*", "topic=/fast", "type=std_msgs/String"
    header = b"".join(struct.pack("<I", len(field)) + field.encode() for field in fields)
    master = xmlrpc.client.ServerProxy(os.environ["ROS_MASTER_URI"])
    while not (uri := master.lookupNode("/by_hand", "/udp_talker")[2]):
        time.sleep(0.2)
    with socket.socket(type=socket.SOCK_DGRAM) as port, suppress(ExpatError):
        port.bind((os.environ["ROS_IP"], 0))
        try:
            xmlrpc.client.ServerProxy(uri).requestTopic(
                "/by_hand", "/fast", [["UDPROS", header, *port.getsockname(), 1500]]
            )
        finally:
            time.sleep(seconds)


if __name__ == "__main__":
    rospy.init_node(sys.argv[2], disable_rosout=True)
    globals()[sys.argv[1]](float(sys.argv[3]))
