rule_id: 0f0e7e80-7d80-4b98-ae3f-79d800ed43dc
name: "Corrobot: Corrobot has gone silent"
description: >-
  A host that ran Corrobot has sent no heartbeat for five minutes. Its robots are not being watched.
type: eql
language: eql
index: [logs-corrobot.health-*]
severity: high
risk_score: 73
from: now-15m
timestamp_field: event.ingested
# Without the age limit, the newest heartbeat would always match: its successor is not due yet.
query: |
  sequence by observer.hostname with maxspan=5m
    [any where event.action == "heartbeat" and event.ingested < "now-5m"]
    ![any where event.action == "heartbeat"]
attack: [T0881]
false_positives:
  - Corrobot was stopped on purpose, or moved to another host.
  - Elasticsearch could not be reached. The events wait in the spool, and arrive later.
note: |
  1. On `observer.hostname`, run `systemctl status corrobot` and `corrobot check`.
  2. If the service runs, its log says why it cannot deliver. An expired key is a common cause.
  3. If nobody stopped it, find out who did, and tell the sites that their robots were not watched.
