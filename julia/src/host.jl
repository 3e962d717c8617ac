# The host's objective and sets, as FrankWolfe.jl sees them. Callbacks and parts are untyped fields,
# so that each method is compiled once, ahead of time, whatever they turn out to be.

const VALUE, GAP, STEP, LIMIT, GUESS = 1:5
const Atom = SparseVector{Float64,Int}

"One factor of the feasible set: a Julia LMO, or else a callback that fills `vertex` for the direction in `question`."
struct Block
    span::UnitRange{Int}
    lmo::Any
    ask::Any
    question::Vector{Float64}
    vertex::Vector{Float64}
end

Base.@kwdef mutable struct Session
    const x::Vector{Float64}  # the iterate
    const point::Vector{Float64}  # where `gradient` and the value were taken
    const gradient::Vector{Float64}
    const direction::Vector{Float64}
    const vertex::Vector{Float64}
    const question::Vector{Float64}
    const scalars::Vector{Float64}
    const atoms::FrankWolfe.ActiveSet{Atom,Float64,Vector{Float64}}
    const blocks::Vector{Block} = Block[]
    const faces::Vector{Any} = Any[]  # of each block, for the methods that need them; see faces.jl
    evaluated::Bool = false
    scale::Float64 = 1.0  # divides the objective, because FrankWolfe.jl's thresholds are absolute
    rule::Any = nothing
    momentum::Union{Nothing,FrankWolfe.ExpMomentumIterator{Float64}} = nothing
    evaluate::Any = nothing
    search::Any = nothing
    observe::Any = nothing
end

session(handle::Int) = HELD[handle]::Session

function hold_session(buffers::Int, scalars::Int, size::Int)
    x, point, gradient, direction, vertex, question = (borrow(Float64, buffers + 8size * i, size) for i in 0:5)
    atoms = FrankWolfe.ActiveSet{Atom,Float64,Vector{Float64}}(Float64[], Atom[], x)
    return hold(Session(; x, point, gradient, direction, vertex, question, atoms, scalars=borrow(Float64, scalars, 5)))
end

function add_block(host::Session, size::Int, @nospecialize(lmo), @nospecialize(ask))
    first = isempty(host.blocks) ? 1 : last(host.blocks[end].span) + 1
    part(buffer) = unsafe_wrap(Array, pointer(buffer, first), size)
    push!(host.blocks, Block(first:first+size-1, lmo, ask, part(host.question), part(host.vertex)))
    return nothing
end

add_julia_block(handle::Int, size::Int, lmo::Int) = add_block(session(handle), size, HELD[lmo], nothing)
add_host_block(handle::Int, size::Int, @nospecialize(ask)) = add_block(session(handle), size, nothing, ask)

"Fill `host.vertex`."
function find_vertex!(host::Session, direction::Vector{Float64})
    host.question .= direction .* host.scale
    foreach(find_vertex!, host.blocks)
    return host.vertex
end

"Fill `block.vertex` for the direction in `block.question`."
function find_vertex!(block::Block)
    block.ask === nothing ? invokelatest(vertex!, block.vertex, block.lmo, block.question) : block.ask()
    return block.vertex
end

"Whether two points differ only by rounding."
function same_point(x::Vector{Float64}, y::Vector{Float64})
    distance = size = 0.0
    @inbounds @simd for i in eachindex(y)
        distance += abs(x[i] - y[i])
        size += abs(x[i])
    end
    return distance <= 4 * eps() * size
end

"Make the value and `host.gradient` those at `x`. A point that differs only by rounding is not evaluated again."
function evaluate!(host::Session, x::Vector{Float64})
    if !(host.evaluated && same_point(x, host.point))
        copyto!(host.point, x)
        host.evaluate()
        host.evaluated = true
    end
    return host
end

"Evaluate again even at the same point. A method that cannot move must see the host's latest smoothing."
forget_evaluation!(host::Session) = (host.evaluated = false; nothing)

struct Value <: Function
    host::Session
end
(f::Value)(x) = evaluate!(f.host, x).scalars[VALUE] / f.host.scale

struct Gradient <: Function
    host::Session
end
(g::Gradient)(storage, x) = storage .= evaluate!(g.host, x).gradient ./ g.host.scale

"Calls the host once an iteration, for a whole batch. FrankWolfe.jl's own objective calls it once a scenario."
struct Sampled <: FrankWolfe.AbstractStochasticObjective
    host::Session
    storage::Vector{Float64}
end

FrankWolfe.compute_gradient(f::Sampled, x; kwargs...) = (f.host.evaluate(); f.storage)
FrankWolfe.compute_value(::Sampled, x; kwargs...) = NaN  # the host keeps the history
function FrankWolfe.compute_value_gradient(f::Sampled, x; kwargs...)
    return NaN, FrankWolfe.compute_gradient(f, x)
end

"For the stochastic methods, which keep no vertex."
struct BufferLMO <: LinearMinimizationOracle
    host::Session
end

FrankWolfe.compute_extreme_point(lmo::BufferLMO, direction; kwargs...) = find_vertex!(lmo.host, direction)

"For the deterministic methods. Each call reports the iterate's Frank-Wolfe gap to the host, which may stop the run."
struct WatchedLMO{V} <: LinearMinimizationOracle
    host::Session
end

function FrankWolfe.compute_extreme_point(lmo::WatchedLMO{V}, direction; kwargs...) where {V}
    host = evaluate!(lmo.host, lmo.host.x)
    vertex = find_vertex!(host, direction)
    # The gap is taken where the value and the gradient were, so that it gives a bound even if `x` differs slightly.
    host.direction .= host.point .- vertex
    host.scalars[GAP] = dot(host.gradient, host.direction)
    host.observe()
    return V(vertex)
end

"Reports the steps that a lazy method takes from its cache. They have no gap."
struct LazyWatch <: Function
    host::Session
end

function (watch::LazyWatch)(state)
    isnan(watch.host.scalars[GAP]) && watch.host.observe()
    watch.host.scalars[GAP] = NaN
    return true
end

function import_atoms(handle::Int, weights::Int, columns::Int, entries::Int, count::Int, width::Int)
    host = session(handle)
    places, table = borrow(Int, columns, width) .+ 1, borrow(Float64, entries, width, count)
    for (index, weight) in enumerate(borrow(Float64, weights, count))
        push!(host.atoms, (weight, dropzeros!(sparsevec(places, table[:, index], length(host.x)))))
    end
    return nothing
end

"Flag the coordinates that some active vertex uses in `question`, and count the vertices."
function mark_columns(handle::Int)
    host = session(handle)
    FrankWolfe.active_set_cleanup!(host.atoms; weight_purge_threshold=0.0, update=false)
    fill!(host.question, 0)
    for atom in host.atoms.atoms
        host.question[SparseArrays.nonzeroinds(atom)] .= 1
    end
    return length(host.atoms)
end

function export_atoms(handle::Int, weights::Int, columns::Int, entries::Int, count::Int, width::Int)
    atoms = session(handle).atoms
    places, table = borrow(Int, columns, width) .+ 1, borrow(Float64, entries, width, count)
    borrow(Float64, weights, count) .= atoms.weights ./ sum(atoms.weights)
    for (index, atom) in enumerate(atoms.atoms), (place, entry) in zip(findnz(atom)...)
        table[searchsortedfirst(places, place), index] = entry
    end
    return nothing
end
