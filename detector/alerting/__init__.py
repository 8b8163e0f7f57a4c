"""From scores to what an analyst reads."""
