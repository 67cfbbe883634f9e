"""From the bytes that clients send to a validated round, for either Flower API."""
