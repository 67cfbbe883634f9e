"""The engines that run the two apps."""
