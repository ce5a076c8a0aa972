"""A model at rest: its format, staging, roots, copying and quantisation."""
