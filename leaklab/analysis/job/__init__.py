"""From the records of several processes to one diagnosis."""
