"""The command line: the parser, and one file for each command. Only this folder knows argparse."""
