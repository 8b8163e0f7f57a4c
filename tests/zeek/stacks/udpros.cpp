// Only roscpp speaks UDPROS: `udpros talker|listener`.
#include <ros/ros.h>
#include <std_msgs/String.h>

int main(int argc, char** argv) {
    std::string role = argv[1];
    ros::init(argc, argv, "udp_" + role, ros::init_options::NoRosout);
    ros::NodeHandle node;
    ros::Publisher publisher;
    ros::Subscriber subscriber;
    auto ignore = [](const std_msgs::String::ConstPtr&) {};
    if (role == "talker")
        publisher = node.advertise<std_msgs::String>("/fast", 10);
    else
        subscriber = node.subscribe<std_msgs::String>("/fast", 10, ignore, {}, ros::TransportHints().udp());
    for (int i = 0; i < 60; ++i) {
        if (publisher) publisher.publish(std_msgs::String());
        ros::WallDuration(0.1).sleep();
    }
}
