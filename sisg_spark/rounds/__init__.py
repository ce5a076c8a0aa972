"""One round's tasks, and the files that they pass through the work folder."""
