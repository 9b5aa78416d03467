"""Notices that steps have stopped, and finds what each thread waits for."""
