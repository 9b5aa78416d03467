"""Finds the steps of a program and counts them."""
