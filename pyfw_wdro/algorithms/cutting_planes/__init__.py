"""A stabilised cutting-plane method, with Benders cuts where the objective splits."""
