rule_id: 80d995f2-7ecb-4445-ad5c-0a25451c13e5
name: "Corrobot: repeated low incidents"
description: >-
  One robot had five or more low incidents in half an hour. Each alone is only a lead.
type: threshold
interval: 5m
from: now-30m
threshold:
  field: [host.name]
  value: 5
  cardinality: [{field: corrobot.incident.id, value: 5}]
query: >-
  event.kind: alert and event.severity < 47 and corrobot.incident.id: *
attack: [T1692.002]
false_positives:
  - A place or a load that training did not cover.
  - A sensor that is wearing out.
note: |
  A weak or probing attack can stay low for long. So can a model that no longer fits.

  1. Open the fleet dashboard for `host.name`, and compare the incidents.
  2. The same suspect each time points to an attack: treat it as one.
  3. The same place each time (`corrobot.position`) points to the building. Ask the site what is there.
