"Minimum spanning trees. This file needs no package, so plain Julia can test it."
module Kruskal

export Graph, spanning_tree!

"A multigraph on nodes `1:nodes` whose edge `e` joins `tails[e]` to `heads[e]`, with its working space."
struct Graph
    tails::Vector{Int}
    heads::Vector{Int}
    heap::Vector{Int}
    parent::Vector{Int}

    function Graph(nodes::Integer, tails::AbstractVector{<:Integer}, heads::AbstractVector{<:Integer})
        length(tails) == length(heads) || throw(DimensionMismatch("each edge needs a tail and a head"))
        all(in(1:nodes), tails) && all(in(1:nodes), heads) ||
            throw(ArgumentError("edges must join nodes in 1:$nodes"))
        return new(collect(tails), collect(heads), zeros(Int, length(tails)), zeros(Int, nodes))
    end
end

# Ties go to the earlier edge, as in Python, so both languages find one tree.
@inline before(costs, a, b) = @inbounds (costs[a] < costs[b]) | ((costs[a] == costs[b]) & (a < b))

function sift!(heap, size, slot, costs)
    @inbounds begin
        edge = heap[slot]
        while 2slot <= size
            child = 2slot
            child += child < size && before(costs, heap[child+1], heap[child])
            before(costs, edge, heap[child]) && break
            heap[slot] = heap[child]
            slot = child
        end
        heap[slot] = edge
    end
    return nothing
end

function root!(parent, node)
    @inbounds while parent[node] != node
        parent[node] = parent[parent[node]]
        node = parent[node]
    end
    return node
end

"Write the 0/1 vector of a cheapest spanning tree into `tree`. A heap avoids sorting the expensive edges."
function spanning_tree!(tree::AbstractVector, graph::Graph, costs::AbstractVector)
    (; tails, heads, heap, parent) = graph
    size = length(heap)
    axes(costs) == axes(tree) == axes(heap) || throw(DimensionMismatch("expected $size costs"))
    any(isnan, costs) && throw(ArgumentError("a cost is NaN"))
    heap .= 1:size
    parent .= eachindex(parent)
    fill!(tree, 0)
    for slot in size÷2:-1:1
        sift!(heap, size, slot, costs)
    end
    missing_edges = length(parent) - 1
    while missing_edges > 0
        size > 0 || throw(ArgumentError("the graph is not connected"))
        edge = heap[1]
        heap[1] = heap[size]
        size -= 1
        sift!(heap, size, 1, costs)
        tail, head = root!(parent, tails[edge]), root!(parent, heads[edge])
        if tail != head
            parent[tail] = head
            tree[edge] = 1
            missing_edges -= 1
        end
    end
    return tree
end

end
