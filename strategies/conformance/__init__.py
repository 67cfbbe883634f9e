"""The checks that every defense must pass, and the small federation that they run on."""
