rule_id: 33cf08ce-cd71-4d58-af29-e2c70ad71ec9
name: "Corrobot: injected commands"
description: >-
  An unexpected source drives a robot, changes one of its settings, or shuts down one of its programs.
type: new_terms
query: >-
  event.kind: alert and event.severity >= 47 and
  corrobot.pattern: (injected_command or parameter_changed or node_killed)
attack: [T1692.001, T0836, T0881]
false_positives:
  - An engineer who drives the robot by hand from a new laptop.
  - Maintenance for which no window was set.
note: |
  Most robots obey any host that can reach them. Treat this as a danger to people until the site says otherwise.

  1. Do `corrobot.first_action` now, above all if `corrobot.moving` is true.
  2. Ask `corrobot.contact` whose computer `corrobot.suspect.id` is. `corrobot.suspect.topic` is what it touched.
  3. A changed setting stays changed. Have the site restore it, or restart the robot's software.
  4. Search for the suspect on the ROS network dashboard, to see what else it talks to.
