"""Attacks on the model's accuracy."""
