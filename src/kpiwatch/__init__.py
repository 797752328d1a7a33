"""Finds faults in mobile networks from their KPIs, with no labels needed."""
