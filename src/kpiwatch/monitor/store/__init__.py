"""The database: incidents, what operators said of them, and how far the monitor has come."""
