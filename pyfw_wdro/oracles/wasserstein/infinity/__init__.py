"""The Wasserstein ball of order ∞, in which each scenario moves by at most the radius.

The worst case separates by scenario, so there is no multiplier. The objective is the mean, or the mean-CVaR, of the
robust loss `max f(z, ξ + δ)` over the moves `δ` that are no longer than the radius and stay in the support.
"""
