"""The second stage of a two-stage program, solved for many scenarios at once."""
