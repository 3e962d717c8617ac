# Run every method once while precompiling, with Julia closures as the host.

struct Finished <: Exception end

"Minimise the distance to an inner point of (trees of a triangle) × (a simplex) × (a host's single point)."
function rehearse(method::String, rule...)
    buffers, scalars, target = zeros(6, 6), zeros(5), [0.5, 0.7, 0.8, 0.4, 0.6, 0.0]
    tails, heads, weights, columns, entries = [0, 1, 2], [1, 2, 0], [1.0], [0, 1, 3], ones(3)
    lower, upper = zeros(3), ones(3)
    address(array) = Int(pointer(array))
    GC.@preserve buffers scalars tails heads weights columns entries lower upper begin
        handle = hold_session(address(buffers), address(scalars), 6)
        host, calls = session(handle), Ref(0)
        host.x[columns.+1] .= 1
        import_atoms(handle, address(weights), address(columns), address(entries), 1, 3)
        tree = hold_tree(3, address(tails), address(heads), 3)
        invokelatest(minimize, tree, address(entries), address(entries), 3)
        add_julia_block(handle, 3, tree)
        simplex = invokelatest(hold_named, "ProbabilitySimplexLMO", "", 0.0, hold(1.0))
        add_julia_block(handle, 2, invokelatest(hold_shaped, simplex, 2))
        add_host_block(handle, 1, () -> nothing)
        # The trees of a triangle are the 0/1 vectors with two ones, so their bounds give their faces.
        without_rows = ntuple(_ -> address(lower), 4)
        invokelatest(add_host_faces, handle, address(lower), address(upper), without_rows..., 3, 0, 0)
        shaped_simplex = hold(host.blocks[2].lmo)
        invokelatest(name_if_faceless, shaped_simplex, 2)
        invokelatest(add_julia_faces, handle, shaped_simplex, 2)
        add_host_faces(handle, address(lower), address(lower), without_rows..., 1, 0, 0)
        invokelatest(set_rule, handle, rule...)
        method == "momentum" ? set_momentum(handle, 4.0, 8.0, 2 / 3) : set_momentum(handle)
        function evaluate()
            (calls[] += 1) > 30 && throw(Finished())
            host.gradient .= host.point .- target
            scalars[VALUE] = sum(abs2, host.gradient) / 2
        end
        search() = scalars[STEP] = scalars[LIMIT] / 3
        observe() = scalars[GAP] < 1e-6 && throw(Finished())
        try
            invokelatest(descend, handle, method, 1.0, evaluate, search, observe)
        catch error
            error isa Finished || rethrow()
        end
        count = mark_columns(handle)
        weights, columns, entries = zeros(count), collect(0:5), zeros(6, count)
        GC.@preserve weights columns entries begin
            export_atoms(handle, address(weights), address(columns), address(entries), count, 6)
        end
        release(handle)
    end
end

@compile_workload begin
    for method in ("stochastic", "momentum", "plain")
        rehearse(method, "Decay", 2.0, 8.0, 1.0)
    end
    for method in ("plain", "lazy", "away", "pairwise", "blended_pairwise", "corrective")
        rehearse(method, "LineSearch")
    end
    for method in ("blended", "block_coordinate", "decomposition_invariant")
        rehearse(method, "LineSearch")
    end
    for rule in ("Secant", "Adaptive", "Backtracking", "GoldenRatio", "Monotonic")
        rehearse("plain", rule)
    end
    rehearse("plain", "ShortStep", 1.0)
    name = "release"
    words = [0, Int(pointer(name)), 0]
    GC.@preserve name ccall(Ptr{Cvoid}(entry_address()), Int, (Cstring, Ptr{Int}), "si", words)
    precompile(Tuple{Callback})
    empty!(HELD)
end
