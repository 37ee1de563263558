"""The command line, with one module for each group of commands. It parses and prints."""
