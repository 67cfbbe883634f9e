"""The defenses, one family to a module."""
