"""Edge lists: the formats that they come in, and what each of their columns is for."""
