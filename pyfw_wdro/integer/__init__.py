"""From a point of the hull to a member of the set."""
