"""Training in rounds: the plan, the work folder, and what each task does. No Spark here."""
