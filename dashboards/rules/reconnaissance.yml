rule_id: 3683fe54-6bee-4017-9eab-6c598f2c76e7
name: "Corrobot: reconnaissance"
description: >-
  An unknown host lists a robot's programs and topics, or subscribes to its data.
type: new_terms
query: >-
  event.kind: alert and event.severity >= 47 and
  corrobot.pattern: (enumeration or eavesdropping)
attack: [T0846, T0888, T0801]
false_positives:
  - An engineer's viewer or command-line tools, on a laptop that training did not see.
  - An asset or vulnerability scanner.
note: |
  This does not change how the robot moves, but it is the usual first step, and scans show a site's floor plan.

  1. Ask `corrobot.contact` whose computer `corrobot.suspect.id` is.
  2. If it is theirs, add it under `allow` in Corrobot's config, with an expiry.
  3. If not, search for the address across your SIEM, and look for later incidents on the same robot.
