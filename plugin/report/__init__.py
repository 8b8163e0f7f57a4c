"""One self-contained HTML page for triage."""
