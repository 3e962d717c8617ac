"""Linear descriptions, and HiGHS kept warm on them."""
