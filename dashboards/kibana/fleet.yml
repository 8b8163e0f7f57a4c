# A panel's size is [columns of 48, rows]. In `columns`, `each` and `over` make rows or series, and
# `count`, `distinct`, `max`, `min` and `latest` summarise them. plugin/elastic/lens.py reads this form.
title: "[Corrobot] Fleet"
description: Which robots are alerting, and which are blind.
panels:
  - kind: text
    size: [48, 3]
    text: >-
      **Fleet** | [Incident](dashboard:incident) | [ROS network](dashboard:network) |
      Click an incident or a robot to drill down. A blind robot is not a healthy one: nothing can be seen of it.

  - kind: number
    size: [12, 6]
    query: "event.kind: alert and event.severity >= 47 and corrobot.incident.id: *"
    columns: [{label: Incidents for an analyst, distinct: corrobot.incident.id}]
  - kind: number
    size: [12, 6]
    query: "event.kind: alert and event.severity >= 47"
    columns: [{label: Robots alerting, distinct: host.name}]
  - kind: number
    size: [12, 6]
    query: "corrobot.health.state: blind"
    columns: [{label: Robots that were blind, distinct: host.name}]
  - kind: number
    size: [12, 6]
    query: "event.action: health"
    columns: [{label: Robots reporting, distinct: host.name}]

  - kind: table
    title: Who is alerting, worst first
    size: [48, 16]
    query: "event.kind: alert and corrobot.incident.id: *"
    drill_down: [incident]
    columns:
      - {label: Incident, each: corrobot.incident.id, size: 100, most: Risk, width: 190}
      - {label: Risk, max: event.severity, width: 70}
      - {label: Severity, latest: corrobot.severity, width: 90}
      - {label: Latest alert, latest: "@timestamp", width: 210}
      - {label: Robot, latest: host.name, width: 130}
      - {label: Likely pattern, latest: corrobot.pattern, width: 170}
      - {label: Why, latest: event.reason}
      - {label: Suspect, latest: corrobot.suspect.id, width: 160}

  - kind: table
    title: Each robot's last known state, blind ones first
    size: [24, 16]
    query: "event.action: health"
    sort: State
    drill_down: [incident, network]
    columns:
      - {label: Robot, each: host.name, size: 500, width: 130}
      - {label: State, latest: corrobot.health.state, width: 90}
      - {label: As of, latest: "@timestamp", width: 210}
      - {label: Why, latest: event.reason}
  - {kind: vega, title: "Who was blind when, for 25 robots, the blindest first", size: [24, 16], spec: health}

  - kind: bars
    title: Alerts by severity
    size: [24, 12]
    query: "event.kind: alert and corrobot.incident.id: *"
    columns:
      - {label: Time, over: "@timestamp"}
      - {label: Severity, each: corrobot.severity, size: 4}
      - {label: Alerts, count: all}
  - kind: lines
    title: Highest scores, where 1 is the alert threshold
    size: [24, 12]
    query: "event.action: score"
    columns:
      - {label: Time, over: "@timestamp"}
      - {label: LiDAR, max: corrobot.score.lidar}
      - {label: Motion, max: corrobot.score.motion}
      - {label: Network, max: corrobot.score.network}

  - kind: table
    title: Corrobot itself
    size: [48, 8]
    query: "observer.hostname: *"
    columns:
      - {label: Host, each: observer.hostname, size: 20, width: 200}
      - {label: Event, each: event.action, size: 20, width: 200}
      - {label: Latest, latest: "@timestamp", width: 210}
      - {label: Times, count: all, width: 90}
      - {label: What it said, latest: event.reason}
