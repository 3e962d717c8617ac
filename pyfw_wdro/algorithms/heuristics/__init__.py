"""Algorithms that look for good decisions."""
