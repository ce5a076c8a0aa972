"""Text in, tokens and character n-grams out. Training and look-up share all of it."""
