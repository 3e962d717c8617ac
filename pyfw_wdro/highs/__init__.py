"""Linear and integer programs on HiGHS, with warm starts, and with every answer checked against the exact data."""
