"""Materials as arrays and as files. numpy, and no torch."""
