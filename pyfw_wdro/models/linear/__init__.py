"""Linear and mixed-integer models that users bring from a file or a modelling library."""
