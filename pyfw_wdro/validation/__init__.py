"""Evidence from data that a solve did not see: the radius, the cost to expect, stress tests."""
