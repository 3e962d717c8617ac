using FrankWolfe

"The 0/1 vectors with exactly `k` ones."
struct Choose <: FrankWolfe.LinearMinimizationOracle
    k::Int
end

function FrankWolfe.compute_extreme_point(lmo::Choose, direction; kwargs...)
    vertex = zeros(length(direction))
    vertex[partialsortperm(direction, 1:lmo.k)] .= 1
    return vertex
end
