"""Panels, operators, properties and preferences."""
