# Blended conditional gradients (Braun, Pokutta, Tu and Wright, 2019), through `blended_conditional_gradient`.
#
# It works on a copy of the active set, because its simplex descent writes trial points there, and the host may stop
# the run at any of them. The host gets the copy's state after each whole step.

# After this many steps without a call of the LMO, the method starts again from a true gap. Its own estimate of the
# gap never rises, so it is far too low once the host has changed the smoothing. The host's patience is twice as long.
const MOST_LAZY_STEPS = 50

const MOVING_STEPS = (FrankWolfe.ST_REGULAR, FrankWolfe.ST_SIMPLEXDESCENT)

struct Restart <: Exception end

"""
A gradient whose inner products are taken from the current point: `dot(gradient, atom) = vector·(atom − x)`.

The simplex descent subtracts the mean from these products to get a change of weights that sums to 0. Near the minimum
the plain products share most of their digits, so that sum would be far from 0, and the point would leave the set.
"""
mutable struct CentredGradient
    const vector::Vector{Float64}
    offset::Float64
    value::Float64  # the host's, at the same point
end

LinearAlgebra.dot(gradient::CentredGradient, point::AbstractVector) = dot(gradient.vector, point) - gradient.offset
LinearAlgebra.dot(atom::Atom, gradient::CentredGradient) = dot(gradient, atom)

"The state of one start of the method. It also serves as the LMO."
mutable struct Blend <: LinearMinimizationOracle
    const host::Session
    const atoms::FrankWolfe.ActiveSet{Atom,Float64,Vector{Float64}}
    stepped::Bool  # since the last report
    lazy_steps::Int
end

function publish!(blend::Blend)
    atoms = blend.host.atoms
    copy!(atoms.weights, blend.atoms.weights)
    copy!(atoms.atoms, blend.atoms.atoms)
    copyto!(atoms.x, blend.atoms.x)
    return nothing
end

function FrankWolfe.compute_extreme_point(blend::Blend, gradient::CentredGradient; kwargs...)
    blend.lazy_steps = 0
    publish!(blend)
    return compute_extreme_point(WatchedLMO{Atom}(blend.host), gradient.vector)
end

"The method asks for the gradient after each step, so this also reports the step, which has no gap."
function centred_gradient!(gradient::CentredGradient, blend::Blend, x)
    host = blend.host
    Gradient(host)(gradient.vector, x)
    gradient.offset, gradient.value = dot(gradient.vector, x), host.scalars[VALUE]
    if blend.stepped
        stuck = x == host.x
        blend.stepped = false
        blend.lazy_steps += 1
        publish!(blend)
        (stuck || blend.lazy_steps > MOST_LAZY_STEPS) && throw(Restart())
        host.scalars[GAP] = NaN
        host.observe()
    end
    return gradient
end

"A step rule in the form that the method needs."
struct BlendRule <: FrankWolfe.LineSearchMethod
    host::Session
    rule::AnyRule
    # Below this slope the simplex descent would give up and stay at its trial point, which may be far worse.
    tol::Float64
end

BlendRule(host::Session, rule::AnyRule) = BlendRule(host, rule, -Inf)

function FrankWolfe.perform_line_search(rule::BlendRule, t, f, grad!, gradient, x, d, limit, workspace, memory)
    # The host's latest evaluation may be that of the trial point. Putting back the one at `x` saves a call.
    host = rule.host
    copyto!(host.point, x)
    host.gradient .= gradient.vector .* host.scale
    host.scalars[VALUE] = gradient.value
    return descent_step(rule.rule, host, t, gradient.vector, x, d, limit)
end

function run_method(::Val{:blended}, host, rule, _)
    # The user's rule sets the steps towards a vertex. The simplex descent is defined with a line search.
    line_search, line_search_inner = BlendRule(host, rule), BlendRule(host, AnyRule(HostSearch(host), nothing))
    gradient = CentredGradient(similar(host.x), 0.0, 0.0)
    while true
        blend = Blend(host, copy(host.atoms), false, 0)
        callback(state, _...) = (blend.stepped = state.step_type in MOVING_STEPS; true)
        try
            FrankWolfe.blended_conditional_gradient(
                Value(host), (storage, x) -> centred_gradient!(storage, blend, x), blend, blend.atoms;
                ENDLESS..., line_search, line_search_inner, gradient, callback,
            )
        catch error
            error isa Restart || rethrow()
        end
        forget_evaluation!(host)
    end
end
