"""Models in other shapes: fastText's files, in and out, and the 8-bit serving copy."""
