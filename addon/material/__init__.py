"""From a result to packed images and stock nodes on a slot."""
