"""Attackers who know Sieve's code, and rehearse against whichever defense is in use."""
