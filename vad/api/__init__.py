"""The commands as Python functions, with one module for each group of commands.

Each function imports what it needs when it is called, so that `vad --help` starts quickly.
"""
