"""Results folders and audit logs, read back without torch."""
