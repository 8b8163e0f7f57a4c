"""Talking to Elasticsearch and Kibana, and installing what `dashboards/` holds."""
