"""A ROS 2 node that publishes each sound's direction on `sounds/<class>` as it starts.

    seld-run --device H3-VR | python ros2_node.py

ROS's axes are ours: x forward, y left, z up.
"""

import json
import math
import sys
from datetime import datetime

import rclpy
from geometry_msgs.msg import Vector3Stamped
from rclpy.time import Time

import seld
from seld.outputs.text import slug

rclpy.init()
node = rclpy.create_node("seld")
topics = {
    name: node.create_publisher(Vector3Stamped, f"sounds/{slug(name)}", 10) for name in seld.load(backend="cpu").classes
}
for line in sys.stdin:
    event = json.loads(line)
    if event["phase"] == "start":
        azimuth, elevation = math.radians(event["azimuth"]), math.radians(event["elevation"] or 0)
        message = Vector3Stamped()
        message.header.frame_id = "microphone"
        message.header.stamp = Time(nanoseconds=int(datetime.fromisoformat(event["utc"]).timestamp() * 1e9)).to_msg()
        message.vector.x = math.cos(elevation) * math.cos(azimuth)
        message.vector.y = math.cos(elevation) * math.sin(azimuth)
        message.vector.z = math.sin(elevation)
        topics[event["class"]].publish(message)
rclpy.shutdown()
