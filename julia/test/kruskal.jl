# Needs no package: julia julia/test/kruskal.jl

using Random
using Test

include(joinpath(@__DIR__, "..", "src", "kruskal.jl"))
using .Kruskal

function connects(nodes, tails, heads)
    reached = Set(1)
    for _ in 1:nodes, (tail, head) in zip(tails, heads)
        (tail in reached || head in reached) && push!(reached, tail, head)
    end
    return length(reached) == nodes
end

function all_trees(nodes, tails, heads)
    subsets = (digits(Bool, mask; base=2, pad=length(tails)) for mask in 0:2^length(tails)-1)
    return [used for used in subsets if sum(used) == nodes - 1 && connects(nodes, tails[used], heads[used])]
end

@testset "Kruskal" begin
    triangle = Graph(3, [1, 2, 3], [2, 3, 1])

    @testset "zero and negative costs are edges like any other" begin
        for costs in ([0, 1, 1], [1e-12, 1, 1], [-1, 0, 1], [0, 0, 0], [0.0, -0.0, -0.0])
            @test spanning_tree!(zeros(3), triangle, costs) == [1, 1, 0]
        end
    end

    @testset "the tree is the cheapest of all on multigraphs with loops and ties" begin
        generator = Xoshiro(1)
        for _ in 1:200
            nodes, extra = rand(generator, 2:6), rand(generator, 0:5)
            tails = [2:nodes; rand(generator, 1:nodes, extra)]
            heads = [[rand(generator, 1:node-1) for node in 2:nodes]; rand(generator, 1:nodes, extra)]
            costs = rand(generator, -3:3, length(tails))
            trees = all_trees(nodes, tails, heads)
            found = spanning_tree!(zeros(length(costs)), Graph(nodes, tails, heads), costs)
            @test found in trees
            @test sum(found .* costs) == minimum(sum(tree .* costs) for tree in trees)
        end
    end

    @testset "bad input is refused" begin
        @test_throws ArgumentError spanning_tree!(zeros(1), Graph(3, [1], [2]), [1.0])
        @test_throws ArgumentError spanning_tree!(zeros(3), triangle, [1, NaN, 2])
        @test_throws DimensionMismatch spanning_tree!(zeros(3), triangle, [1, 2])
        @test_throws ArgumentError Graph(2, [1], [3])
    end
end
