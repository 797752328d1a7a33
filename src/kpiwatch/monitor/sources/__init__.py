"""The ways in which measurements arrive."""
