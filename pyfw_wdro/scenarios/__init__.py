"""The scenarios: their labels, where they lie, and how they are read."""
