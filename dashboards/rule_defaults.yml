# What the files in rules/ leave out. Keys are those of Kibana's API, but for `attack`, a list of technique ids.

every_rule:
  author: [Corrobot]
  license: Apache-2.0
  version: 1
  enabled: true
  tags: ["Data Source: Corrobot", "Domain: OT"]
  index: [logs-corrobot.incident-*]
  language: kuery
  interval: 1m
  from: now-6m
  timestamp_override: event.ingested
  severity: medium
  risk_score: 47

by_type:
  # Alert suppression needs a paid licence. A new-terms rule does not: it raises the first event of each
  # `corrobot.group`, with all of its fields, and passes over the repeats.
  new_terms:
    new_terms_fields: [corrobot.group]
    history_window_start: now-2h
    rule_name_override: message
    risk_score_mapping:
      - {field: event.risk_score, operator: equals, value: ""}
    severity_mapping:
      - {field: event.severity, operator: equals, value: "21", severity: low}
      - {field: event.severity, operator: equals, value: "47", severity: medium}
      - {field: event.severity, operator: equals, value: "73", severity: high}
      - {field: event.severity, operator: equals, value: "99", severity: critical}
    investigation_fields:
      field_names:
        - event.reason
        - corrobot.first_action
        - corrobot.contact
        - host.geo.name
        - corrobot.moving
        - corrobot.evidence.text
        - corrobot.suspect.id
        - corrobot.suspect.node
        - corrobot.suspect.topic
        - corrobot.incident.id
        - event.url

end_of_every_guide: |
  ### Before you respond

  - **Do not cut or isolate a moving robot's network.** It may keep driving on its last command, and you may
    cut the way to stop it. Have the site stop it first.
  - **Closed is not cleared.** An incident closes after 10 s of quiet. That says that the signs stopped, not
    that their cause is gone.
  - Where `corrobot.suspect.borrowed_address` is true, `source.ip` belongs to the victim. Go by `source.mac`.
  - Repeats are grouped, so the fleet dashboard may show more incidents than there are alerts here.
  - If the site confirms a harmless cause, run `corrobot mark` with the incident's id, so that the next
    training learns it.
