"""
Run one of FrankWolfe.jl's methods until a callback throws. `host.x` and `host.atoms` are then its state.

FrankWolfe.jl's own status, gap and limits are not used: the host decides them.
"""
function descend(
    handle::Int, method::String, scale::Float64,
    @nospecialize(evaluate), @nospecialize(search), @nospecialize(observe),
)
    host = session(handle)
    host.evaluate, host.search, host.observe = evaluate, search, observe
    host.scale = ldexp(1.0, exponent(scale))
    # Dispatch at run time, so that each method is compiled for concrete types. Loading PythonCall
    # throws away precompiled code that compares untyped values.
    invokelatest(run_method, Val(Symbol(method)), host, AnyRule(host), host.momentum)
    return nothing
end

const ENDLESS = (; max_iteration=typemax(Int) - 1, epsilon=0.0)

function run_method(::Union{Val{:stochastic},Val{:momentum}}, host, line_search, momentum_iterator)
    return FrankWolfe.stochastic_frank_wolfe(
        Sampled(host, host.gradient), BufferLMO(host), host.x;
        ENDLESS..., line_search, momentum_iterator, batch_size=1, x_container=host.x,
    )
end

pieces(host, V=Atom) = Value(host), Gradient(host), WatchedLMO{V}(host)

function run_method(::Val{:plain}, host, line_search, _)
    return FrankWolfe.frank_wolfe(
        pieces(host, Vector{Float64})..., host.x; ENDLESS..., line_search, x_container=host.x,
    )
end

function run_method(::Val{:lazy}, host, line_search, _)
    return FrankWolfe.lazified_conditional_gradient(
        pieces(host)..., host.x; ENDLESS..., line_search, x_container=host.x, VType=Atom, callback=LazyWatch(host),
    )
end

function run_method(::Val{:away}, host, line_search, _)
    return FrankWolfe.away_frank_wolfe(pieces(host)..., host.atoms; ENDLESS..., line_search)
end

function run_method(::Val{:pairwise}, host, line_search, _)
    return FrankWolfe.pairwise_frank_wolfe(pieces(host)..., host.atoms; ENDLESS..., line_search)
end

function run_method(::Val{:blended_pairwise}, host, line_search, _)
    return FrankWolfe.blended_pairwise_conditional_gradient(pieces(host)..., host.atoms; ENDLESS..., line_search)
end

function run_method(::Val{:corrective}, host, _, _)
    return FrankWolfe.corrective_frank_wolfe(
        pieces(host)..., QuasiNewtonStep(), host.atoms; ENDLESS..., line_search=HostSearch(host),
    )
end
