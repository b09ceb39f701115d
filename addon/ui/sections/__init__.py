"""What the panel and each of its sub-panels draw."""
