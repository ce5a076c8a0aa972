"""Safe unattended retraining: alignment, drift, the gate, and published versions."""
