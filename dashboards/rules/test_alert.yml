rule_id: 82e9a704-afdf-48c9-a90f-ac635a33d56d
name: "Corrobot: test alert"
description: >-
  Shows that alerts get through. It fires only on `corrobot check --test-alert`.
type: new_terms
severity: low
risk_score: 21
query: >-
  event.kind: alert and event.action: "test-alert"
false_positives:
  - Every alert of this rule is a test.
note: |
  Nothing is wrong. Tell whoever ran the test that it arrived, and close it.
