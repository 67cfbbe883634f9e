"""What a malicious client does to its data, its training or its update."""
