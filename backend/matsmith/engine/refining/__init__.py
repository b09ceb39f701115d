"""From a draft to a larger material."""
