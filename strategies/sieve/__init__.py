"""Sieve, the default defense: its evidence, its calibration and its decision."""
