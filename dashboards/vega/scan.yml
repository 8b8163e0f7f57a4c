# Plain Vega, since both axes need one scale at any panel size. Forward is up.
$schema: https://vega.github.io/schema/vega/v5.json
autosize: {type: fit}
data:
  - name: alert
    url:
      index: logs-corrobot.incident-*
      "%context%": true
      "%timefield%": "@timestamp"
      body:
        size: 1
        sort: [{"@timestamp": desc}]
        post_filter: {terms: {corrobot.incident.phase: [raised, escalated]}}
    format: {property: hits.hits}
    transform:
      - {type: formula, as: scene, expr: "datum._source.corrobot.scene || {}"}
  - name: points
    source: alert
    transform:
      - {type: formula, as: kind, expr: "['points', 'suspect_points']"}
      - {type: flatten, fields: [kind]}
      - {type: filter, expr: "datum.scene[datum.kind]"}
      - {type: formula, as: ahead, expr: "datum.scene[datum.kind].x"}
      - {type: formula, as: left, expr: "datum.scene[datum.kind].y"}
      - {type: flatten, fields: [ahead, left]}
      - {type: formula, as: range, expr: "sqrt(datum.ahead * datum.ahead + datum.left * datum.left)"}
      - {type: formula, as: doubted, expr: "datum.kind == 'suspect_points' ? datum.range : 0"}
  - name: spread
    source: points
    transform:
      - {type: aggregate, ops: [q3, max], fields: [range, doubted], as: [usual, doubted]}
  - name: rings
    transform:
      - {type: sequence, start: {signal: step}, stop: {signal: "data('points').length ? reach : 0"}, step: {signal: step}}
signals:
  - {name: spread, update: "data('points').length ? data('spread')[0] : {usual: 0, doubted: 0}"}
  # A few far returns must not shrink the part that matters.
  - {name: reach, update: "1.15 * max(2, spread.doubted, spread.doubted ? min(spread.usual, 6) : spread.usual)"}
  - {name: step, update: "ceil(reach / 5)"}
  - {name: pixels, update: "min(width, height) / 2 / reach"}
title:
  text:
    signal: >-
      !data('alert').length ? 'No incident matches'
      : data('alert')[0]._source.host.name + ', incident ' + data('alert')[0]._source.corrobot.incident.id
      + (data('points').length ? '' : ': no scan')
  fontSize: 12
  fontWeight: normal
scales:
  - {name: kind, type: ordinal, domain: [points, suspect_points], range: ["#7d8798", "#d23c1e"]}
legends:
  - fill: kind
    orient: bottom
    direction: horizontal
    encode: {labels: {update: {text: {signal: "datum.value == 'points' ? 'surfaces' : 'in doubt'"}}}}
marks:
  - type: symbol
    from: {data: rings}
    encode:
      update:
        x: {signal: width / 2}
        y: {signal: height / 2}
        size: {signal: "pow(2 * datum.data * pixels, 2)"}
        fill: {value: transparent}
        stroke: {value: "#7d879855"}
        strokeWidth: {value: 1}
  - type: text
    from: {data: rings}
    encode:
      update:
        x: {signal: width / 2 + 3}
        y: {signal: height / 2 + datum.data * pixels - 3}
        text: {signal: datum.data + ' m'}
        fill: {value: "#7d8798"}
  - type: symbol
    name: returns
    from: {data: points}
    clip: true
    encode:
      update:
        x: {signal: width / 2 - datum.left * pixels}
        y: {signal: height / 2 - datum.ahead * pixels}
        size: {signal: "datum.kind == 'points' ? 16 : 48"}
        fill: {scale: kind, field: kind}
  - type: symbol
    from: {data: spread}
    encode:
      update:
        x: {signal: width / 2}
        y: {signal: height / 2}
        shape: {value: "M0 -1L0.7 0.8L0 0.4L-0.7 0.8Z"}
        size: {signal: "data('points').length ? 400 : 0"}
        fill: {value: "#1f77d0"}
        tooltip: {value: The robot}
