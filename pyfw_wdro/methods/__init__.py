"""Frank-Wolfe on its two engines. Nothing here knows about robustness."""
