"""Files and frames in: a module for each kind of source, and one for each layout of a table."""
