"""What consecutive scans say about motion, and about each other."""
