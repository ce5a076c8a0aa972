"""Retraining that is safe to leave alone: alignment, drift, the gate, and published versions."""
