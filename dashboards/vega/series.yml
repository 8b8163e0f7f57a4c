# Lines from the lists of one part of `corrobot.scene`. A panel sets the parameters.
$schema: https://vega.github.io/schema/vega-lite/v5.json
params:
  - {name: part, value: motion}
  - {name: lists, value: []}
  - {name: labels, value: []}
  - {name: factor, value: 1}
  - {name: least, value: 1}
data:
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
  - {as: samples, calculate: "(datum._source.corrobot.scene || {})[part] || {}"}
  - {as: list, calculate: lists}
  - {flatten: [list]}
  - {filter: "datum.samples[datum.list]"}
  - {as: label, calculate: "labels[indexof(lists, datum.list)]"}
  - {as: time, calculate: datum.samples.time}
  - {as: raw, calculate: "datum.samples[datum.list]"}
  - {flatten: [time, raw]}
  - {as: value, calculate: "isValid(datum.raw) ? datum.raw * factor : null"}
layer:
  - mark: {type: line, point: true, tooltip: true}
    encoding:
      x: {field: time, type: quantitative, title: Seconds from the alert}
      y: {field: value, type: quantitative, title: null}
      color:
        field: label
        type: nominal
        legend: {orient: bottom, title: null, labelLimit: 300}
        scale: {domain: {expr: labels}, range: ["#e08a12", "#1f77d0"]}
  # Stretches the axis to `least`, so that noise does not fill the picture.
  - transform: [{as: least, calculate: least}]
    mark: {type: rule, opacity: 0}
    encoding:
      y: {field: least, type: quantitative}
