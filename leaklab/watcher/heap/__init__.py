"""The census: which Python objects hold how many bytes."""
