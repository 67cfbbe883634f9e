"""Parts that defenses share: probes, scores, clustering and geometry."""
