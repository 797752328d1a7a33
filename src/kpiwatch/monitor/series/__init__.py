"""What was measured and what was expected, in Parquet files that are never changed."""
