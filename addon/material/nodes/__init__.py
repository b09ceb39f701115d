"""The node groups that the material is made of. They hold only stock nodes."""
