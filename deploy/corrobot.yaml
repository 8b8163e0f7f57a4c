# For /etc/corrobot/corrobot.yaml. docs/config.md describes every key.
robots:
  - name: husky-1
    rosbridge: wss://husky-1.example:9443
    tls:
      ca_file: robots-ca.pem
      cert_file: corrobot.pem
      key_file: corrobot.key
    hosts: [10.0.0.11, 10.0.0.12]
    model: husky.model
zeek:
  url: ws://127.0.0.1:27759
  logs: /opt/zeek/logs/current
output:
  spool: /var/lib/corrobot/events.spool
  elasticsearch:
    url: https://elastic.example:9200
    api_key: ${ELASTIC_API_KEY}
kibana:
  url: https://kibana.example
  api_key: ${KIBANA_API_KEY}
