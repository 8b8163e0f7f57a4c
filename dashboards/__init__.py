"""Index templates, Kibana dashboards and detection rules, as data."""
