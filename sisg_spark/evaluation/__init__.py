"""How good a model is, by labelled sets and without them."""
