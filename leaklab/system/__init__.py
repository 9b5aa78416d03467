"""What the operating system tells about a process: its memory, limits, activity and cards."""
