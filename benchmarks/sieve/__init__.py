"""The tables of docs/sieve.md."""
