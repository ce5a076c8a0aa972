"""The best rows for a text, by spelling and meaning together."""
