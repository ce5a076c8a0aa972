"""The stored model: its format, and look-up with no Spark."""
