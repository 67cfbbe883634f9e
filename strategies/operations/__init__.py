"""What an operator needs around a defense: sites, overrides, the audit log, checkpoints."""
