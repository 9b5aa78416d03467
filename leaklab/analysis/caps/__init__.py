"""Finds the cap that the user's own code puts on a container."""
