rule_id: 1edd84f0-9e18-417f-bcb2-e83d0b32df74
name: "Corrobot: sensor spoofing"
description: >-
  A robot's laser scanner or wheels report something that its other evidence contradicts.
type: new_terms
query: >-
  event.kind: alert and event.severity >= 47 and
  corrobot.pattern: (false_obstacle or hidden_obstacle or false_returns or frozen_sensor
  or replayed_sensor or spoofed_motion)
attack: [T1692.002]
false_positives:
  - Glass, mirrors, steam, dust or rain that the training recording did not have.
  - Wheels that slip on a wet floor, or a robot that is pushed, towed or carried.
  - A sensor that is loose or failing.
note: |
  A robot steers by its sensors. False data can stop it, turn it, or drive it into something.

  1. Read `event.reason`, and do `corrobot.first_action`.
  2. Open `event.url`. Red points in the scan are in doubt. The lines for wheels and LiDAR should lie together.
  3. If there is a suspect, the data was changed on the network: find `source.mac` on your switches.
  4. If there is none, look at the robot itself: its computer, or a light or object aimed at its scanner.
