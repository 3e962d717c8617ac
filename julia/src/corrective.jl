"""
    QuasiNewtonStep()

A step for `FrankWolfe.corrective_frank_wolfe`: move towards the new vertex, then take a quasi-Newton
step on the weights if their pairwise gap exceeds the Frank-Wolfe gap. On a quadratic that is a full correction,
for one gradient. A vertex's score is its inner product with the gradient.

`pyfw_wdro/algorithms/frank_wolfe/atoms.py` is the same step in Python, and `docs/method.md` derives the updates.
A value holds state, so use a new one for each run.
"""
mutable struct QuasiNewtonStep <: FrankWolfe.CorrectiveStep
    inverse::Matrix{Float64}  # its leading block is the inverse Hessian in the weights; the rest is zero
end

QuasiNewtonStep() = QuasiNewtonStep(zeros(0, 0))

const NEGLIGIBLE = 1e-13  # a vertex whose weight falls to this is dropped

FrankWolfe.prepare_corrective_step(::QuasiNewtonStep, arguments...) = true

function FrankWolfe.run_corrective_step(
    step::QuasiNewtonStep, f, grad!, gradient, x, v, dual_gap, atoms, t, lmo, rule, workspace,
    primal, phi, seconds, callback, renorm_interval, memory, epsilon, d,
)
    function advance(propose, guess)
        scores = [dot(atom, gradient) for atom in atoms.atoms]
        change, limit = propose(scores)
        fill!(d, 0)
        for (weight, atom) in zip(change, atoms.atoms)
            axpy!(-weight, atom, d)
        end
        length = if rule isa HostSearch
            search!(rule.host, x, d, limit, guess)
        else
            FrankWolfe.perform_line_search(rule, t, f, grad!, gradient, x, d, limit, workspace, memory)
        end
        x .-= length .* d
        grad!(gradient, x)
        move!(step, atoms, length .* change, [dot(atom, gradient) for atom in atoms.atoms] .- scores)
    end

    admitted = admit!(step, atoms, v)
    advance(scores -> towards(admitted, atoms.weights, scores), 0.0)
    lowest, highest = extrema(atom -> dot(atom, gradient), atoms.atoms)
    highest - lowest > dual_gap && advance(scores -> newton(step, atoms.weights, scores), 1.0)
    return x, v, phi, dual_gap, false, true
end

model(step::QuasiNewtonStep, count) = view(step.inverse, 1:count, 1:count)

function admit!(step::QuasiNewtonStep, atoms, vertex)
    index = FrankWolfe.find_atom(atoms, vertex)
    index > 0 || push!(atoms, (0.0, vertex))
    count, room = length(atoms), size(step.inverse, 1)
    if count > room
        step.inverse, old = zeros(2count, 2count), step.inverse
        step.inverse[1:room, 1:room] = old
    end
    return index > 0 ? index : count
end

"A change of weights and its longest step: Frank-Wolfe for a new vertex, pairwise for a known one."
function towards(admitted, weights, scores)
    change, limit = -weights, 1.0
    if weights[admitted] > 0
        worst = argmax(scores)
        fill!(change, 0)
        change[worst], limit = -1, weights[worst]
    end
    change[admitted] += 1
    return change, limit
end

"Follow the model's Newton path, dropping each vertex whose weight runs out on the way."
function newton(step::QuasiNewtonStep, weights, scores)
    inverse = model(step, length(weights))
    target, pull = copy(weights), inverse * (dot(weights, scores) .- scores)
    dropped = Vector{Float64}[]
    while true
        share, first = findmin(i -> target[i] > 0 > pull[i] ? -target[i] / pull[i] : Inf, eachindex(pull))
        share < 1 || break
        target .+= share .* pull
        target[first] = 0
        column = inverse[:, first]
        for earlier in dropped
            column .-= earlier[first] .* earlier
        end
        if column[first] <= 0
            fill!(pull, 0)
            break
        end
        pull .= (1 - share) .* (pull .- column .* (pull[first] / column[first])) .* (target .> 0)
        push!(dropped, column ./ sqrt(column[first]))
    end
    target .= max.(target .+ pull, 0)
    if !(0.5 < sum(target) < 2)  # rounding has ruined the model, as it can where the function is flat
        fill!(inverse, 0)
        target .= weights
    end
    change = target ./ sum(target) .- weights
    change .-= weights .* sum(change)
    return change, minimum(i -> change[i] < 0 ? -weights[i] / change[i] : 1e6, eachindex(change); init=1e6)
end

"Take the step, update the inverse Hessian from the change in the scores, and drop the vertices of weight 0."
function move!(step::QuasiNewtonStep, atoms, change, response)
    learn!(model(step, length(atoms)), change, response .- dot(atoms.weights, response))
    atoms.weights .+= change
    for index in reverse(findall(<=(NEGLIGIBLE), atoms.weights))
        last = length(atoms)
        inverse = model(step, last)
        column = inverse[:, index]
        column[index] > 0 && BLAS.ger!(-1 / column[index], column, column, inverse)
        inverse[:, index] = inverse[:, last]
        inverse[index, :] = inverse[last, :]
        inverse[:, last] .= 0
        inverse[last, :] .= 0
        atoms.weights[index], atoms.atoms[index] = atoms[last]
        deleteat!(atoms, last)
    end
    FrankWolfe.active_set_renormalize!(atoms)
    return nothing
end

"The symmetric rank-one update (SR1), exact on a quadratic, wherever it keeps the model convex; BFGS elsewhere."
function learn!(inverse, change, response)
    curvature = dot(change, response)
    curvature > 0 || return nothing
    predicted = inverse * response
    explained, missed = dot(predicted, response), change .- predicted
    if curvature - explained > 1e-8curvature
        BLAS.ger!(1 / (curvature - explained), missed, missed, inverse)
    elseif explained - curvature > 1e-8curvature || maximum(abs, missed) > 1e-6maximum(change)
        other = (change .* ((1 + explained / curvature) / 2) .- predicted) ./ curvature
        BLAS.ger!(1.0, change, other, inverse)
        BLAS.ger!(1.0, other, change, inverse)
    end
    return nothing
end
