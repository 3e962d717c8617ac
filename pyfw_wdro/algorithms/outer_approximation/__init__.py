"""Outer approximation: HiGHS branches on a mixed-integer linear program that lies below the objective."""
