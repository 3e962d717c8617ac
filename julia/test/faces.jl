using PyfwWdro: Block, ShapedLMO, face_vertex!, faces_of, longest_step
using Random

@testset "the in-face LMO and the longest step agree with enumeration" begin
    corners = [Float64.(digits(code; base=2, pad=9)) for code in 0:511]
    is_permutation(v) = all(==(1), sum(reshape(v, 3, 3); dims=1)) && all(==(1), sum(reshape(v, 3, 3); dims=2))
    # Each has its LMO, its shape, the size of its vertices, which corners they are, and the most ones in any.
    polytopes = [
        (FrankWolfe.BirkhoffPolytopeLMO(), (3, 3), 1.0, is_permutation, 3),
        (FrankWolfe.ZeroOneHypercubeLMO(), (9,), 1.0, v -> true, 9),
        (FrankWolfe.ProbabilitySimplexLMO(4.0), (9,), 4.0, v -> sum(v) == 1, 1),
        (FrankWolfe.UnitSimplexLMO(0.25), (9,), 0.25, v -> sum(v) <= 1, 1),
        (FrankWolfe.HyperSimplexLMO(4, 0.5), (9,), 0.5, v -> sum(v) == 4, 4),
        (FrankWolfe.UnitHyperSimplexLMO(2, 0.5), (9,), 0.5, v -> sum(v) <= 2, 2),
    ]
    generator = Xoshiro(0)
    for (inner, shape, radius, is_vertex, most) in polytopes, _ in 1:40
        lmo, vertices = ShapedLMO(inner, zeros(shape)), radius .* filter(is_vertex, corners)
        faces, block = faces_of(lmo, 9), Block(1:9, lmo, nothing, zeros(9), zeros(9))
        slacks(point) = [point; radius .- point; most * radius - sum(point)]
        x, costs = sum([0.5, 0.25, 0.25] .* rand(generator, vertices, 3)), randn(generator, 9)
        face = filter(v -> all(iszero, slacks(v)[iszero.(slacks(x))]), vertices)
        found = face_vertex!(block, faces, costs, x)
        @test found == argmin(v -> dot(costs, v), face)
        d = found - rand(generator, vertices)
        step = longest_step(faces, d, x)
        @test minimum(slacks(x - step * d)) >= 0
        @test step == 1 || minimum(slacks(x - (step + 1e-9) * d)) < 0
    end
end
