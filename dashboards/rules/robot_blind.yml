rule_id: 798bab14-6055-49d6-9b70-9199718170e8
name: "Corrobot: a robot gone blind"
description: >-
  No data has come from a robot for a minute and it is not parked, or its laser scanner no longer sees.
type: new_terms
index: [logs-corrobot.incident-*, logs-corrobot.health-*]
# Health is of type `info` when the state has not changed for a minute, which leaves out short gaps.
# An outage has one alert of its own, for all of its robots.
query: >-
  (event.kind: alert and event.severity >= 47 and
  corrobot.pattern: (blinded_sensor or blocked_stream or silent_while_moving))
  or (corrobot.health.state: blind and event.type: info and not corrobot.health.outage: *)
attack: [T0815, T1691.002]
false_positives:
  - A gap in Wi-Fi coverage, such as a lift.
  - A robot that crashed or lost power.
  - A robot that is watched by Zeek alone and is switched off, since only its sensors can show that it parked.
  - Dirt or a load that covers the scanner.
note: |
  While no data arrives, Corrobot cannot tell you of an attack, and the robot may not see either.

  1. On the fleet dashboard, see whether other robots went blind at that time. If so, suspect the network.
  2. Ask `corrobot.contact` to find the robot, and to see whether it has stopped.
  3. Run `corrobot check` on Corrobot's host. It says which connection fails.
  4. Look at the incidents just before: blinding a robot can hide an attack.
