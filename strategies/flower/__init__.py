"""Thin adapters between Flower's two strategy APIs and the guard."""
