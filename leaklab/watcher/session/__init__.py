"""One watching of a process: its start and end, and what is done when."""
