# The decomposition-invariant method (Garber and Meshi, 2016), through `decomposition_invariant_conditional_gradient`.
# It takes pairwise steps without an active set: the away vertex is the worst one on the face of the current point.

"The product of the host's blocks, with their faces. Only its ordinary LMO reports a gap."
struct FaceLMO <: LinearMinimizationOracle
    host::Session
end

FrankWolfe.is_decomposition_invariant_oracle(::FaceLMO) = true

function FrankWolfe.compute_extreme_point(lmo::FaceLMO, direction; kwargs...)
    return compute_extreme_point(WatchedLMO{Vector{Float64}}(lmo.host), direction)
end

"The away vertex. The method asks for it just after the Frank-Wolfe vertex, which is still in `host.vertex`."
function FrankWolfe.compute_inface_extreme_point(lmo::FaceLMO, direction, x; kwargs...)
    host = lmo.host
    away = similar(x)
    for (block, faces) in zip(host.blocks, host.faces)
        target, point, costs = copy(block.vertex), x[block.span], Float64[direction[i] for i in block.span]
        found = face_vertex!(block, faces, costs, point)::Vector{Float64}
        # Rounding can mislead an oracle about the face. The point itself is always on it, and gives a Frank-Wolfe step.
        usable = dot(costs, found .- target) <= 0 && longest_step(faces, found .- target, point)::Float64 > 0
        away[block.span] = usable ? found : point
    end
    return away
end

function FrankWolfe.dicg_maximum_step(lmo::FaceLMO, d, x)
    step = 1.0
    for (block, faces) in zip(lmo.host.blocks, lmo.host.faces)
        step = min(step, longest_step(faces, d[block.span], x[block.span])::Float64)
    end
    return step
end

"A step rule that is asked only along a direction of descent."
struct DescentRule <: FrankWolfe.LineSearchMethod
    host::Session
    rule::AnyRule
end

function FrankWolfe.perform_line_search(rule::DescentRule, t, f, grad!, gradient, x, d, limit, workspace, memory)
    return descent_step(rule.rule, rule.host, t, gradient, x, d, limit)
end

function run_method(::Val{:decomposition_invariant}, host, rule, _)
    # The method returns at a gap of 0. The host goes on from there if that was the gap of a smoothed objective.
    while true
        FrankWolfe.decomposition_invariant_conditional_gradient(
            Value(host), Gradient(host), FaceLMO(host), host.x;
            ENDLESS..., line_search=DescentRule(host, rule), x_container=host.x,
        )
        forget_evaluation!(host)
    end
end
