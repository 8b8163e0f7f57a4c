"""A rosbridge client for the captures: `console.py URL [deflate]`."""

import json
import ssl
import sys
import time

from websockets.sync.client import connect

if __name__ == "__main__":
    url, tls = sys.argv[1], ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    compression = sys.argv[2] if sys.argv[2:] else None
    with connect(url, compression=compression, proxy=None, ssl=tls if "wss" in url else None) as bridge:
        bridge.send(json.dumps({"op": "subscribe", "topic": "/chatter", "type": "std_msgs/String"}))
        bridge.send(json.dumps({"op": "advertise", "topic": "cmd_vel", "type": "geometry_msgs/Twist"}))
        bridge.send(json.dumps({"op": "advertise", "topic": "/chatter", "type": "std_msgs/String"}))
        for _ in range(10):
            bridge.send(json.dumps({"op": "publish", "topic": "cmd_vel", "msg": {"linear": {"x": 0.1}}}))
            time.sleep(0.05)
        bridge.ping()
        long = json.dumps({"msg": {"data": "word " * 4000}, "op": "publish", "topic": "/chatter"})
        bridge.send([long[:7000], long[7000:]])
        secret = {"name": "/token", "value": '"hunter2-secret"'}
        bridge.send(json.dumps({"op": "call_service", "service": "/rosapi/set_param", "args": secret}))
        bridge.send(json.dumps({"op": "unsubscribe", "topic": "/chatter"}))
        time.sleep(0.5)
