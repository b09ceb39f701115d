"""What the add-on and the backend agree on. Standard library only."""

VERSION = "0.2.0"
