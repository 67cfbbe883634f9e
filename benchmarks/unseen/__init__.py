"""A trial of attacks and workloads that played no part in the design of Sieve."""
