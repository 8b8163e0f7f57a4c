rule_id: 760bdd9d-3472-47ef-be84-b905d1d35233
name: "Corrobot: Corrobot needs attention"
description: >-
  Corrobot says that it cannot do its job in full: it lost many robots at once, or it lost Zeek, or its disk is full.
type: new_terms
index: [logs-corrobot.health-*]
query: >-
  event.kind: alert and event.severity >= 47 and observer.hostname: *
attack: [T0815]
false_positives:
  - Planned work on the network or on Zeek.
note: |
  1. `event.reason` says what failed, and `observer.hostname` where.
  2. Run `corrobot check` on that host. It says what to mend.
  3. If many robots were lost at once, look at the link between that host and the site first.
