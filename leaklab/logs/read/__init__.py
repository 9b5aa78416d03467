"""From a file as people save it to the lines that the program wrote."""
