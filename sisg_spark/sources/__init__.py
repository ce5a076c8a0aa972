"""Files of every format as rows. Executors open them themselves, so that each fault is named."""
