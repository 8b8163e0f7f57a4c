rule_id: 3a132394-8053-4172-adba-61b119551f50
name: "Corrobot: unexplained behaviour"
description: >-
  A robot's sensors and traffic are far from normal, in a way that fits no known pattern.
type: new_terms
query: >-
  event.kind: alert and event.severity >= 47 and
  corrobot.pattern: unexplained
false_positives:
  - New software, a new sensor or a new route since training.
  - A hardware fault.
note: |
  1. Read `corrobot.evidence.text`: it lists what is unusual, against what is normal for this robot.
  2. Ask `corrobot.contact` what has changed. Evidence from several modalities at once is seldom chance.
  3. If the change is intended and will last, have the model trained again.
