rule_id: c5f67ead-e3c2-40f0-8346-b4633a0bc9aa
name: "Corrobot: interception"
description: >-
  A host stands between a robot's computers, imitates one of them, or holds their data back.
type: new_terms
query: >-
  event.kind: alert and event.severity >= 47 and
  corrobot.pattern: (interception or delayed_stream or node_taken_over or unknown_publisher)
attack: [T0830, T0849, T1692.002]
false_positives:
  - A replaced network card, or a failover that moves an address to another MAC.
  - An engineer who starts the same program on a second computer.
  - Wi-Fi that is much worse than during training.
note: |
  Whoever can send in a robot's name can feed it false data at any moment.

  1. Read `event.reason`, and do `corrobot.first_action`.
  2. Find `source.mac` on your switches or access points, and compare it with the site's inventory.
  3. Search Zeek's logs for `zeek.session_id` or `network.community_id`, and look for ARP changes at that time.
  4. Once the robot stands still, disconnect the suspect's port, not the robot's.
