$schema: https://vega.github.io/schema/vega-lite/v5.json
data:
  url:
    index: logs-corrobot.health-*
    "%context%": true
    "%timefield%": "@timestamp"
    body:
      size: 0
      aggs:
        robots:
          # Those that were blind the longest, since a panel has room for no more.
          terms: {field: host.name, size: 25, order: [{blind: desc}, {_key: asc}]}
          aggs:
            blind: {filter: {term: {corrobot.health.state: blind}}}
            times:
              date_histogram: {field: "@timestamp", interval: {"%autointerval%": 80}, min_doc_count: 1}
              aggs:
                states: {terms: {field: corrobot.health.state, size: 5}}
  format: {property: aggregations.robots.buckets}
transform:
  - {flatten: [times.buckets], as: [moment]}
  - {as: time, calculate: datum.moment.key}
  - {as: states, calculate: "join(pluck(datum.moment.states.buckets, 'key'), ' ')"}
  - as: state
    calculate: >-
      test('blind', datum.states) ? 'blind' : test('degraded', datum.states) ? 'degraded'
      : test('drifted', datum.states) ? 'drifted' : test('healthy', datum.states) ? 'healthy' : 'parked'
mark: {type: tick, thickness: 6, opacity: 1}
encoding:
  x: {field: time, type: temporal, title: null, axis: {grid: false, format: "%d %b %H:%M", tickCount: 5}, scale: {padding: 6}}
  y: {field: key, type: nominal, title: null, sort: null}
  color:
    field: state
    type: nominal
    legend: {orient: bottom, title: null}
    scale:
      domain: [blind, degraded, drifted, healthy, parked]
      range: ["#d23c1e", "#ecc040", "#a88be0", "#7cc4a0", "#b5bdc9"]
  tooltip:
    - {field: key, title: Robot}
    - {field: state, title: Worst state}
    - {field: time, type: temporal, title: From, format: "%Y-%m-%d %H:%M"}
