"""Finds a table among the rows of a file: its header, its body, and the titles and notes around them."""
