"""Files and frames, to and from networks."""
