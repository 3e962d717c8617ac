"""
Run one of FrankWolfe.jl's methods until a callback throws. `host.x` and `host.atoms` are then its state.

FrankWolfe.jl's own status, gap and time limit are not used: the host decides them.
"""
function descend(
    handle::Int, method::String, scale::Float64, iterations::Int,
    @nospecialize(evaluate), @nospecialize(search), @nospecialize(observe),
)
    host = session(handle)
    host.evaluate, host.search, host.observe = evaluate, search, observe
    host.scale = ldexp(1.0, exponent(scale))
    # The host counts calls of the LMO, and a lazy method takes many steps between two of them.
    common = (; line_search=AnyRule(host), max_iteration=100 * (min(iterations, 2^50) + 10), epsilon=0.0)
    x, f, grad! = host.x, Value(host), Gradient(host)
    dense, sparse = WatchedLMO{Vector{Float64}}(host), WatchedLMO{Atom}(host)
    if method == "stochastic" || method == "momentum"
        FrankWolfe.stochastic_frank_wolfe(
            Sampled(host, host.gradient), BufferLMO(host), x;
            common..., batch_size=1, momentum_iterator=host.momentum, x_container=x,
        )
    elseif method == "plain"
        FrankWolfe.frank_wolfe(f, grad!, dense, x; common..., x_container=x)
    elseif method == "lazy"
        FrankWolfe.lazified_conditional_gradient(f, grad!, sparse, x; common..., x_container=x, VType=Atom)
    elseif method == "away"
        FrankWolfe.away_frank_wolfe(f, grad!, sparse, host.atoms; common...)
    elseif method == "pairwise"
        FrankWolfe.pairwise_frank_wolfe(f, grad!, sparse, host.atoms; common...)
    elseif method == "blended_pairwise"
        FrankWolfe.blended_pairwise_conditional_gradient(f, grad!, sparse, host.atoms; common...)
    elseif method == "corrective"
        FrankWolfe.corrective_frank_wolfe(
            f, grad!, sparse, QuasiNewtonStep(), host.atoms; common..., line_search=HostSearch(host),
        )
    else
        error("unknown method $method")
    end
    return nothing
end
