"""Files of every format as rows. Executors open them themselves, so errors name the file."""
