"""Decisions over time, each from the rows before it and scored on the rows after it."""
