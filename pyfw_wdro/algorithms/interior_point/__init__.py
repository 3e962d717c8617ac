"""A primal-dual interior-point method for a CVaR and a norm over a polytope."""
