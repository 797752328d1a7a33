"""What the console shows, made of the stored incidents and series."""
