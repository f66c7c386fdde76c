"""The published experiments, one file each. `runner` says what such a file provides."""
