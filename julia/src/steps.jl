# Step rules, under the names of pyfw_wdro.schedules.

"`scale / (t + offset)^power`. It counts its own steps, as FrankWolfe.jl's methods start at different `t`."
mutable struct Decay <: FrankWolfe.LineSearchMethod
    const scale::Float64
    const offset::Float64
    const power::Float64
    taken::Int
end

function FrankWolfe.perform_line_search(rule::Decay, t, f, grad!, gradient, x, d, limit, workspace, memory)
    rule.taken += 1
    return rule.scale / (rule.taken - 1 + rule.offset)^rule.power
end

"The host's line search. It leaves the value and gradient at the new point in the buffers."
struct HostSearch <: FrankWolfe.LineSearchMethod
    host::Session
end

function FrankWolfe.perform_line_search(rule::HostSearch, t, f, grad!, gradient, x, d, limit, workspace, memory)
    return search!(rule.host, x, d, limit, 0.0)
end

function search!(host::Session, x, d, limit, guess)
    evaluate!(host, x)
    host.direction .= .-d
    host.scalars[LIMIT], host.scalars[GUESS] = limit, guess
    host.search()
    return host.scalars[STEP]
end

"Wraps any rule in one type, so that the methods compile once, and clamps its step to the feasible range."
struct AnyRule <: FrankWolfe.LineSearchMethod
    inner::Any
    workspace::Any
end

"The host's rule, with a state of its own."
function AnyRule(host::Session)
    rule = host.rule()
    return AnyRule(rule, FrankWolfe.build_linesearch_workspace(rule, host.x, host.gradient))
end

"""
The objective during one line search. It has a single value at `start`, and within rounding of it.

Some rules shorten their step until the value is no higher than at the start. The host's latest evaluation stands for
all points within rounding, so if that one were higher they would never end, and never let the host check its clock.
"""
mutable struct Anchored <: Function
    const f::Value
    const start::Vector{Float64}
    value::Float64  # NaN until it is asked for
end

function (anchored::Anchored)(x)
    same_point(x, anchored.start) || return anchored.f(x)
    if isnan(anchored.value)
        anchored.value = anchored.f(anchored.start)
    end
    return anchored.value
end

anchored(f::Value, x) = Anchored(f, x, NaN)
anchored(f, x) = f

function FrankWolfe.perform_line_search(rule::AnyRule, t, f, grad!, gradient, x, d, limit, workspace, memory)
    step = FrankWolfe.perform_line_search(
        rule.inner, t, anchored(f, x), grad!, gradient, x, d, Float64(limit), rule.workspace, memory,
    )
    return clamp(step::Float64, 0.0, limit)
end

"""
The rule's step from `x` along `−d`, or 0 if that is no direction of descent.

FrankWolfe.jl's rules divide by the slope or by the length of `d`, and both are 0 in a block that is at its minimum.
"""
function descent_step(rule::AnyRule, host::Session, t, gradient, x, d, limit)
    limit > 0 && dot(gradient, d) > 0 || return 0.0
    memory = FrankWolfe.InplaceEmphasis()
    return FrankWolfe.perform_line_search(rule, t, Value(host), Gradient(host), gradient, x, d, limit, nothing, memory)
end

"Set `host.rule` to a function that builds the rule. Most rules keep a state, and each block may need its own."
function set_rule(handle::Int, name::String, parameters::Float64...)
    host = session(handle)
    host.rule = () ->
        name == "Decay" ? Decay(parameters..., 0) :
        name == "LineSearch" ? HostSearch(host) :
        name == "ShortStep" ? FrankWolfe.Shortstep(only(parameters) / host.scale) :
        name == "Secant" ? FrankWolfe.Secant(; tol=1e-13) :
        name == "Adaptive" ? FrankWolfe.Adaptive(; verbose=false) :
        name == "Backtracking" ? FrankWolfe.Backtracking(; limit_num_steps=60, tol=0.3) :
        name == "GoldenRatio" ? FrankWolfe.Goldenratio(1e-14) :
        name == "Monotonic" ? FrankWolfe.MonotonicStepSize() : error("unknown step rule $name")
    return nothing
end

set_momentum(handle::Int) = nothing
function set_momentum(handle::Int, scale::Float64, offset::Float64, power::Float64)
    session(handle).momentum = FrankWolfe.ExpMomentumIterator{Float64}(power, scale, offset, 0)
    return nothing
end
