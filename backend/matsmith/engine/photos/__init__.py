"""From a photo to a material, with the bundled photo network."""
