title: "[Corrobot] Incident"
description: One incident, with the scan, the wheels against the LiDAR, and the network.
panels:
  - kind: text
    size: [48, 3]
    text: >-
      [Fleet](dashboard:fleet) | **Incident** | [ROS network](dashboard:network) |
      The pictures show the newest incident that matches. Closed is not cleared.
      **Do not cut a moving robot's network.**

  - kind: table
    title: What happened, and what to do first
    size: [48, 9]
    query: "corrobot.incident.phase: (raised or escalated)"
    drill_down: [network, fleet]
    columns:
      - {label: Incident, each: corrobot.incident.id, size: 20, most: Alerted, width: 190}
      - {label: Robot, each: host.name, size: 1, width: 110}
      - {label: Alerted, max: "@timestamp", width: 130}
      - {label: Severity, latest: corrobot.severity, width: 90}
      - {label: Moving, latest: corrobot.moving, width: 80}
      - {label: Why, latest: event.reason}
      - {label: Do first, latest: corrobot.first_action}
      - {label: Site, latest: host.geo.name, width: 110}
      - {label: Contact, latest: corrobot.contact, width: 130}

  - {kind: vega, title: "What the laser scanner (LiDAR) saw, from above", size: [18, 22], spec: scan}
  - kind: vega
    title: Speed in m/s, wheels against LiDAR
    size: [15, 11]
    spec: series
    params: {part: motion, lists: [wheel_speed, lidar_speed], labels: [by the wheels, by the LiDAR], least: 0.2}
  - kind: vega
    title: Turning in °/s, wheels against LiDAR
    size: [15, 11]
    spec: series
    params:
      part: motion
      lists: [wheel_turn_rate, lidar_turn_rate]
      labels: [by the wheels, by the LiDAR]
      factor: 57.296
      least: 10
  - kind: vega
    title: Network rate
    size: [15, 11]
    spec: series
    params: {part: traffic, lists: [messages_per_second], labels: [messages a second], least: 5}
  - kind: vega
    title: Network delay
    size: [15, 11]
    spec: series
    params: {part: traffic, lists: [delay], labels: [ms later than normal], factor: 1000, least: 10}

  - kind: table
    title: Evidence
    size: [24, 11]
    query: "corrobot.incident.phase: (raised or escalated)"
    columns:
      - {label: Observed against normal, each: corrobot.evidence.text, size: 15, most: Alerted}
      - {label: Alerted, max: "@timestamp", width: 210}
  - kind: table
    title: Course, and each modality's share of the evidence
    size: [24, 11]
    query: "corrobot.incident.id: *"
    columns:
      - {label: Phase, each: corrobot.incident.phase, size: 3, most: When}
      - {label: When, max: "@timestamp", width: 210}
      - {label: Likely pattern, latest: corrobot.pattern}
      - {label: LiDAR, latest: corrobot.share.lidar, format: percent}
      - {label: Motion, latest: corrobot.share.motion, format: percent}
      - {label: Network, latest: corrobot.share.network, format: percent}

  - kind: table
    title: Whom the network points at
    size: [48, 8]
    query: "corrobot.suspect.id: *"
    drill_down: [fleet]
    columns:
      - {label: Suspect, each: corrobot.suspect.id, size: 10}
      - {label: Address, latest: source.address}
      - {label: Address is the victim's, latest: corrobot.suspect.borrowed_address}
      - {label: MAC, latest: source.mac}
      - {label: Program, latest: corrobot.suspect.node}
      - {label: Topic, latest: corrobot.suspect.topic}
      - {label: Zeek uid, latest: zeek.session_id}
      - {label: Community ID, latest: network.community_id}
