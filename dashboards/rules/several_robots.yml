rule_id: fb64946a-c751-4818-9872-c3e16b7f0d28
name: "Corrobot: one source troubles several robots"
description: >-
  The same suspect appears in incidents of three or more robots within an hour.
type: threshold
severity: high
risk_score: 73
interval: 5m
from: now-60m
threshold:
  field: [corrobot.suspect.id]
  value: 3
  cardinality: [{field: host.name, value: 3}]
query: >-
  event.kind: alert and corrobot.suspect.id: *
attack: [T0846, T1692.001]
false_positives:
  - A new fleet server or monitoring tool that training did not see.
  - An engineer who goes through the fleet with one laptop.
note: |
  1. Search the fleet dashboard for this `corrobot.suspect.id`, to see which robots it touched, and how.
  2. Ask the sites whose host it is. If nobody knows it, take it for compromised.
  3. Have the moving robots among them stopped, then disconnect the suspect.
