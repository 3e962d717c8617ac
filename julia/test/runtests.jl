using LinearAlgebra
using PyfwWdro
using Test
import FrankWolfe

include("kruskal.jl")
include("faces.jl")

@testset "FrankWolfe.jl alone projects onto the trees of a triangle" begin
    # The hull is {z in [0, 1]³ : sum(z) = 2}, so the projection shifts each coordinate alike.
    target = [0.9, 0.8, 0.6]
    value(z) = sum(abs2, z - target)
    gradient!(storage, z) = storage .= 2 .* (z .- target)
    lmo = SpanningTreeLMO(3, [1, 2, 3], [2, 3, 1])
    start = FrankWolfe.compute_extreme_point(lmo, target)
    @test start == [0, 1, 1]
    pairwise = FrankWolfe.blended_pairwise_conditional_gradient(value, gradient!, lmo, copy(start))
    @test pairwise.x ≈ target .- 0.1 atol = 1e-5
    atoms = FrankWolfe.ActiveSet([(1.0, copy(start))])
    corrective = FrankWolfe.corrective_frank_wolfe(value, gradient!, lmo, QuasiNewtonStep(), atoms)
    @test corrective.x ≈ target .- 0.1 atol = 1e-7
end
