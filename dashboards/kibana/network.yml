title: "[Corrobot] ROS network"
description: Who talks to whom on the robots' networks, and what is new since training.
panels:
  - kind: text
    size: [48, 3]
    text: >-
      [Fleet](dashboard:fleet) | [Incident](dashboard:incident) | **ROS network** |
      A topic is a named stream of data, and a node is a program. New means that the model did not see it in training.

  - kind: number
    size: [12, 6]
    query: "event.action: link"
    columns: [{label: Hosts that send, distinct: source.address}]
  - kind: number
    size: [12, 6]
    query: "event.action: link"
    columns: [{label: Hosts that receive, distinct: destination.address}]
  - kind: number
    size: [12, 6]
    query: "event.action: link"
    columns: [{label: Topics, distinct: corrobot.link.topic}]
  - kind: number
    size: [12, 6]
    query: "corrobot.link.new: true"
    columns: [{label: Topics with a new sender or receiver, distinct: corrobot.link.topic}]

  - {kind: vega, title: Who talks to whom, size: [20, 18], spec: links}
  - kind: table
    title: What is new
    size: [28, 18]
    query: "corrobot.link.new: true"
    drill_down: [incident, fleet]
    columns:
      - {label: Robot, each: host.name, size: 25, most: First seen}
      - {label: Sender, each: source.address, size: 10}
      - {label: Receiver, each: destination.address, size: 10, or_none: true}
      - {label: Topic, each: corrobot.link.topic, size: 20, or_none: true}
      - {label: Sender's MAC, latest: source.mac}
      - {label: Node, latest: corrobot.link.node}
      - {label: First seen, min: corrobot.link.first_seen, width: 210}

  - kind: table
    title: Hosts, nodes and topics
    size: [48, 18]
    query: "event.action: link"
    drill_down: [incident, fleet]
    columns:
      - {label: Robot, each: host.name, size: 100}
      - {label: Sender, each: source.address, size: 10}
      - {label: Topic, each: corrobot.link.topic, size: 50, or_none: true}
      - {label: Node, latest: corrobot.link.node}
      - {label: Type, latest: corrobot.link.type}
      - {label: Protocol, latest: network.protocol, width: 100}
      - {label: Receivers, distinct: destination.address, width: 100}
      - {label: Messages a second, latest: corrobot.link.messages_per_second, width: 150}
      - {label: Last seen, latest: "@timestamp", width: 210}
