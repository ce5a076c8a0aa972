"""How good a model is, by sets that people have labelled."""
