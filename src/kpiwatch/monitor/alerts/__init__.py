"""Tells other systems of incidents: once, and also if they were down at the time."""
