"""Checkpoints: what they hold, and fetching and loading it."""
