"""Linear formulations of sets, and what can be proved from them without a solver."""
