"""The order in which a checkpoint's autoencoder holds the maps."""

COLOUR, NORMAL_XY, HEIGHT, ROUGHNESS, METALLIC = slice(0, 3), slice(3, 5), 5, 6, 7
CHANNELS = 8
