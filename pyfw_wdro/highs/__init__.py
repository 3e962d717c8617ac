"""HiGHS, kept warm on a formulation, with every answer checked."""
