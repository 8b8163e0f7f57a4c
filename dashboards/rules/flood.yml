rule_id: 9942d5da-902f-4ea9-a95d-d654f384e9c9
name: "Corrobot: flood"
description: >-
  A robot's network carries far more messages or participants than normal.
type: new_terms
query: >-
  event.kind: alert and event.severity >= 47 and
  corrobot.pattern: (flood or discovery_flood)
attack: [T0814]
false_positives:
  - A program that crashes and restarts in a loop.
  - A sensor that was set to a higher rate after training.
note: |
  A flooded robot gets its real data late, so it may brake late or stop.

  1. Read `event.reason`, and do `corrobot.first_action`.
  2. Open `event.url` to see how the rate rose.
  3. If the suspect is the robot's own computer, have the site look for a faulty program there.
  4. If it is another host, limit or disconnect that host's port.
