"""Sources to typed records; records to aligned windows."""
