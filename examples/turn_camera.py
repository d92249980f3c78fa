"""Turn a camera toward whoever speaks.

seld-run --device ReSpeaker --array respeaker-usb --classes speech | python turn_camera.py
"""

import json
import sys

WIDEST_SPREAD = 40  # degrees: a vaguer direction is not worth a move
LEAST_TURN = 10


def turn_to(azimuth: float) -> None:
    """Put your pan head's command here. Azimuth is 0 in front and +90 to the left."""
    print(f"pan {azimuth:.0f}", flush=True)


facing = 0.0
for line in sys.stdin:
    event = json.loads(line)
    turn = (event["azimuth"] - facing + 180) % 360 - 180
    if event["phase"] == "start" and event["spread"] < WIDEST_SPREAD and abs(turn) > LEAST_TURN:
        facing = event["azimuth"]
        turn_to(facing)
