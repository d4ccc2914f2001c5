"""What a version hands out: its record, its changes, its page and its files."""
