"""A stock Flower app with one added line."""
