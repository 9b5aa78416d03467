"""The terminal text, pages and charts. They show a diagnosis, and make none."""
