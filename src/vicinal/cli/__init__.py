"""The command line: one file per command, each a thin layer over the library.

These modules import the numerical libraries inside their functions, so that `--help` stays fast.
"""
