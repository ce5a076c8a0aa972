"""What people read: the console, the progress bar, tables and units."""
