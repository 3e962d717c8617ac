"""
The Julia side of pyfw_wdro: a spanning-tree LMO and a quasi-Newton corrective step for FrankWolfe.jl,
and the glue that lets a host process supply the objective.

The host is any set of functions without arguments that talk through shared buffers. Nothing here
depends on Python, so all of it is precompiled.
"""
module PyfwWdro

import FrankWolfe
using FrankWolfe: LinearMinimizationOracle, compute_extreme_point
using LinearAlgebra
using PrecompileTools: @compile_workload
using SparseArrays

export SpanningTreeLMO, QuasiNewtonStep

include("kruskal.jl")
include("entry.jl")
include("handles.jl")
include("lmos.jl")
include("host.jl")
include("steps.jl")
include("corrective.jl")
include("methods.jl")
include("blended.jl")
include("relay.jl")
include("block_coordinate.jl")
include("faces.jl")
include("decomposition_invariant.jl")
include("workload.jl")

end
