# Block-coordinate Frank-Wolfe, through `block_coordinate_frank_wolfe`. The blocks take turns, and each takes a
# blended pairwise step on an active set of its own.
#
# The method's own gap adds up block gaps from different points, so it bounds nothing. The host sees one iteration for
# each sweep over the blocks, with the gap of the whole product at the point where the sweep ended.

# The method is compiled for the `N` in `ProductLMO{N}`, but only sizes some lists by it. One large `N` serves all
# products up to that many parts, so they run precompiled code.
const MOST_PRECOMPILED_BLOCKS = 4096

"One block of the product. It is the LMO that the method sees, and holds the block's own step and step rule."
struct Part <: LinearMinimizationOracle
    host::Session
    block::Block
    step::FrankWolfe.BPCGStep
    rule::AnyRule
end

function Part(host::Session, block::Block)
    step = FrankWolfe.BPCGStep()
    step.active_set = marginal(host.atoms, block.span)
    return Part(host, block, step, AnyRule(host))
end

"The mixture that `atoms` gives on the coordinates `span`."
function marginal(atoms, span)
    mixture = FrankWolfe.ActiveSet{Atom,Float64,Vector{Float64}}(Float64[], Atom[], atoms.x[span])
    for (weight, atom) in atoms
        piece = atom[span]
        index = FrankWolfe.find_atom(mixture, piece)
        index > 0 ? (mixture.weights[index] += weight) : push!(mixture, (weight, piece))
    end
    return mixture
end

function FrankWolfe.compute_extreme_point(part::Part, direction; kwargs...)
    part.block.question .= direction .* part.host.scale
    return Atom(find_vertex!(part.block))
end

"A block's step rule. It searches in the whole space, where the host's objective lives."
struct PartRule <: FrankWolfe.LineSearchMethod
    part::Part
end

function FrankWolfe.perform_line_search(rule::PartRule, t, f, grad!, gradient, x, d, limit, workspace, memory)
    (; host, block) = rule.part
    point, direction = copy(host.x), zero(host.x)
    point[block.span], direction[block.span] = x, d
    return descent_step(rule.part.rule, host, t, Gradient(host)(similar(point), point), point, direction, limit)
end

"Hands each block's update back to the host's task, because the method runs it under `Threads.@threads`."
struct RelayedStep <: FrankWolfe.UpdateStep
    relay::Relay
end

Base.copy(step::RelayedStep) = step

function FrankWolfe.update_block_iterate(
    step::RelayedStep, x, part::Part, f, gradient, grad!, gap, t, _, workspace, memory, _, d,
)
    return at_home(step.relay) do
        # Under a tolerance of 0, a block at its minimum would step from a vertex to the same one, and drop it.
        taken = FrankWolfe.update_block_iterate(
            part.step, x, part, f, gradient, grad!, gap, t, PartRule(part), workspace, memory, floatmin(), d,
        )
        part.host.x[part.block.span] = copyto!(x, part.step.active_set.x)
        return taken
    end
end

function run_method(::Val{:block_coordinate}, host, line_search, _)
    relay, flat, reported = Relay(), similar(host.x), fill(NaN, length(host.x))
    parts = [Part(host, block) for block in host.blocks]

    function evaluate_blocks!(x)
        for (block, piece) in zip(host.blocks, x.blocks)
            flat[block.span] = piece
        end
        return evaluate!(host, flat)
    end
    value(x) = at_home(() -> evaluate_blocks!(x).scalars[VALUE] / host.scale, relay)
    gradient!(storage, x) = at_home(relay) do
        evaluate_blocks!(x)
        for (block, piece) in zip(host.blocks, storage.blocks)
            piece .= view(host.gradient, block.span) ./ host.scale
        end
    end
    report(_...) = at_home(relay) do
        reported == host.x && forget_evaluation!(host)
        copyto!(reported, host.x)
        compute_extreme_point(WatchedLMO{Vector{Float64}}(host), Gradient(host)(flat, host.x))
        return true
    end

    report()
    lmo = FrankWolfe.ProductLMO{max(MOST_PRECOMPILED_BLOCKS, length(parts)),Vector{Part}}(parts)
    start = FrankWolfe.BlockVector([host.x[block.span] for block in host.blocks])
    return serve(relay) do
        FrankWolfe.block_coordinate_frank_wolfe(
            value, gradient!, lmo, start;
            ENDLESS..., line_search, update_step=RelayedStep(relay), callback=report,
            linesearch_workspace=fill(nothing, length(parts)),
        )
    end
end
