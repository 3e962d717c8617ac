"""Frank-Wolfe and its variants, on FrankWolfe.jl and on the embedded engine."""
