"""Sweeps: many runs from one file, as Ray tasks, into a folder that can be resumed."""
