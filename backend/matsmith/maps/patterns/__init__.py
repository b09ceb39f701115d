"""Units and joints: drawing a layout, laying a material on it, and baking it sharp."""
