$schema: https://vega.github.io/schema/vega-lite/v5.json
data:
  url:
    index: logs-corrobot.inventory-*
    "%context%": true
    "%timefield%": "@timestamp"
    body:
      size: 0
      aggs:
        senders:
          # Those with something new first, since a panel has room for no more.
          terms: {field: source.address, size: 20, order: [{new: desc}, {_key: asc}]}
          aggs:
            new: {filter: {term: {corrobot.link.new: true}}}
            receivers:
              terms: {field: destination.address, size: 10, order: [{new: desc}, {_key: asc}]}
              aggs:
                new: {filter: {term: {corrobot.link.new: true}}}
                count: {cardinality: {field: corrobot.link.topic}}
                topics: {terms: {field: corrobot.link.topic, size: 8}}
  format: {property: aggregations.senders.buckets}
transform:
  - {flatten: [receivers.buckets], as: [link]}
  - {as: receiver, calculate: datum.link.key}
  - {as: count, calculate: datum.link.count.value}
  - {as: topics, calculate: "join(pluck(datum.link.topics.buckets, 'key'), ', ')"}
  - {as: kind, calculate: "datum.link.new.doc_count ? 'something new' : 'as in training'"}
encoding:
  x: {field: receiver, type: nominal, title: Receiver, axis: {labelAngle: -35, grid: true}}
  y: {field: key, type: nominal, title: Sender, axis: {grid: true}}
  tooltip:
    - {field: key, title: Sender}
    - {field: receiver, title: Receiver}
    - {field: topics, title: Topics}
layer:
  - mark: {type: circle, size: 420, opacity: 1}
    encoding:
      color:
        field: kind
        type: nominal
        legend: {orient: bottom, title: Each circle counts topics}
        scale: {domain: [as in training, something new], range: ["#5a7a9c", "#d23c1e"]}
  - mark: {type: text, color: white, fontWeight: bold}
    encoding:
      text: {field: count, type: quantitative}
