"""The algorithms. They see a `Model`, and know nothing of losses, scenarios or robustness."""
