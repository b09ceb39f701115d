"""The properties that a material stores."""
