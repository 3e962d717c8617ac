"""
    SpanningTreeLMO(nodes, tails, heads)

The spanning trees of a multigraph on nodes `1:nodes`, as 0/1 vectors over its edges.
"""
struct SpanningTreeLMO <: LinearMinimizationOracle
    graph::Kruskal.Graph
end

SpanningTreeLMO(nodes, tails, heads) = SpanningTreeLMO(Kruskal.Graph(nodes, tails, heads))

function FrankWolfe.compute_extreme_point(lmo::SpanningTreeLMO, direction; kwargs...)
    return vertex!(zeros(length(direction)), lmo, direction)
end

vertex!(vertex, lmo::SpanningTreeLMO, direction) = Kruskal.spanning_tree!(vertex, lmo.graph, direction)

"Any LMO, or function from a direction to a vertex, on flat row-major vectors."
struct ShapedLMO{N} <: LinearMinimizationOracle
    inner::Any
    direction::Array{Float64,N}
end

function FrankWolfe.compute_extreme_point(lmo::ShapedLMO, direction; kwargs...)
    return vertex!(zeros(length(direction)), lmo, direction)
end

function vertex!(vertex, lmo::ShapedLMO, direction)
    # Several built-in LMOs take a small direction for zero, and answer zero with NaN or an infeasible point.
    # Scaling by a power of two is exact, and at zero any direction gives a right answer.
    largest = maximum(abs, direction)
    flat = row_major(lmo.direction)
    if largest > 0
        unit = ldexp(1.0, min(-exponent(largest), 1000))
        for (place, index) in enumerate(eachindex(flat))
            flat[index] = direction[place] * unit
        end
    else
        fill!(lmo.direction, 1)
    end
    found = ask(lmo.inner, lmo.direction)
    if !(found isa AbstractArray && length(found) == length(vertex))
        error("the LMO $(typeof(lmo.inner)) returned $(summary(found)), not $(length(vertex)) numbers")
    end
    unpack!(vertex, found)
    all(isfinite, vertex) || error("the LMO $(typeof(lmo.inner)) returned NaN or infinity")
    return vertex
end

row_major(array::AbstractVector) = array
row_major(array::AbstractArray) = PermutedDimsArray(array, Tuple(ndims(array):-1:1))

unpack!(vertex, found::AbstractVector) = copyto!(vertex, found)
unpack!(vertex, found::AbstractArray) = copyto!(vertex, transposed(Array(found)))

ask(lmo, direction) = compute_extreme_point(lmo, direction)
ask(lmo::Function, direction) = lmo(direction)
ask(lmo::FrankWolfe.FantopeLMO, direction::Matrix) = compute_extreme_point(lmo, direction + direction')

function ask(lmo::FrankWolfe.NuclearNormBallLMO, direction::Matrix)
    # Arpack refuses a single row or column. Its nuclear norm is its Euclidean norm.
    minimum(size(direction)) == 1 && return direction * (-lmo.radius / norm(direction))
    return compute_extreme_point(lmo, direction)
end

function hold_tree(nodes::Int, tails::Int, heads::Int, edges::Int)
    return hold(SpanningTreeLMO(nodes, borrow(Int, tails, edges) .+ 1, borrow(Int, heads, edges) .+ 1))
end

hold_shaped(handle::Int, shape::Int...) = hold(ShapedLMO(as_lmo(HELD[handle]), zeros(shape)))

as_lmo(@nospecialize(given)) = given

"The module of a user's file stands for the value of its last expression."
function as_lmo(home::Module)
    value = isdefined(home, LAST_VALUE) ? getglobal(home, LAST_VALUE) : nothing
    value isa Union{LinearMinimizationOracle,Function} && value !== compute_extreme_point && return value
    error(
        "$(nameof(home)) does not end with an LMO or a function. End it with one, such as `MyLMO(3)`, " *
        "or give lmo the name of its constructor and file=",
    )
end

"Call the constructor `name`, from FrankWolfe.jl or from `file`. The name is looked up, never parsed."
function hold_named(name::String, file::String, p::Float64, @nospecialize(handles::Int...))
    arguments = Any[HELD[handle] for handle in handles]
    if !isempty(file)
        home = load_file(file)
        invokelatest(isdefined, home, Symbol(name)) || error("$file does not define $name")
        return hold(invokelatest(invokelatest(getglobal, home, Symbol(name)), arguments...))
    end
    constructor = getglobal(FrankWolfe, Symbol(name))
    arguments = Any[given isa Array{Int} ? float(given) : given for given in arguments]
    if name == "LpNormBallLMO"
        constructor = constructor{Float64,isinteger(p) ? Int(p) : p}
    elseif name == "ConvexHullLMO"  # one vertex on each index of the first axis
        arguments = Any[[copy(slice) for slice in eachslice(only(arguments); dims=1)]]
    end
    return hold(constructor(arguments...))
end

function minimize(handle::Int, direction::Int, vertex::Int, size::Int)
    invokelatest(vertex!, borrow(Float64, vertex, size), HELD[handle], borrow(Float64, direction, size))
    return nothing
end
