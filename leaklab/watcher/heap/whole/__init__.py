"""The walk of the whole heap, which finds the holders that no census from the user's names reaches."""
