"""A training run from start to end, as the driver directs it. No Spark here."""
