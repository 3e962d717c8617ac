"""Two-stage programs that come from SMPS files or from a user's own linear model."""
