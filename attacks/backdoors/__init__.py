"""Attacks that make a trigger select the attacker's class."""
