"""Calibrates residuals, pools them, and groups, names, ranks and explains what stands out."""
