"""The life of an incident, from the period in which it is first listed."""
