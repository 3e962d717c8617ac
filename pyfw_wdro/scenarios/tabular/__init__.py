"""The one rule that says what each row and column of a table is for, in a file, a frame or a shard.

`rule.py` has the steps in their order. The modules that import pandas or Arrow are loaded only when a table is read.
"""
