# Days that each data stream is kept, on Elasticsearch.
retention:
  incident: 365
  health: 90
  inventory: 90
  score: 30

# Every index's final pipeline. Rules go by `event.ingested`, so that events which waited in the spool still fire.
pipeline:
  description: Stamps Corrobot's events with the time of their arrival.
  processors:
    - set: {field: event.ingested, value: "{{{_ingest.timestamp}}}"}
