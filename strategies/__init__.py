"""Defenses on plain tensors, reply validation, and the two Flower adapters."""
