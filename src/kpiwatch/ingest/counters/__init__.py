"""From the counters that were read to the KPIs that are judged."""
