# The two oracles that the decomposition-invariant method needs of a polytope: the LMO on the smallest face that holds
# a point, and the longest step that stays feasible.

"""
A polytope within `lower ≤ x ≤ upper` and `rows·x ≤ limits`, which may also have equations.

At each vertex, every coordinate is at one of its bounds and every row's slack is a whole number. A vertex outside a
face is then outside by a known amount, so large costs keep the polytope's ordinary LMO on the face.
"""
struct Polytope
    lower::Vector{Float64}
    upper::Vector{Float64}
    rows::SparseMatrixCSC{Float64,Int}
    limits::Vector{Float64}
end

Polytope(lower, upper) = Polytope(lower, upper, spzeros(0, length(lower)), Float64[])

"`size` coordinates from 0 to `radius`, of which at most `count` are not 0 at a vertex."
function capped(size, radius, count)
    return Polytope(zeros(size), fill(radius, size), sparse(fill(1 / Float64(radius), 1, size)), [count])
end

"Faces that an LMO describes itself, through FrankWolfe.jl's interface."
struct OwnFaces
    lmo::ShapedLMO
end

"""
The faces of an LMO on `size` coordinates, or nothing if they are unknown.

FrankWolfe.jl's simple polytopes are given as a `Polytope`, because most of their own in-face oracles fail in 0.6.4.
That of the probability simplex takes no dense point. Those of the hypersimplices can answer from outside the face, and
that of the Birkhoff polytope reads the wrong cells once an entry is 1.
"""
function faces_of(lmo::ShapedLMO, size)
    known = faces_of(lmo.inner, size)
    known === nothing || return known
    has_own = lmo.inner isa LinearMinimizationOracle && FrankWolfe.is_decomposition_invariant_oracle(lmo.inner)
    return has_own ? OwnFaces(lmo) : nothing
end

faces_of(@nospecialize(lmo), size) = nothing
faces_of(lmo::FrankWolfe.TrackingLMO, size) = faces_of(lmo.lmo, size)
faces_of(::FrankWolfe.BirkhoffPolytopeLMO, size) = Polytope(zeros(size), ones(size))
faces_of(::FrankWolfe.ZeroOneHypercubeLMO, size) = Polytope(zeros(size), ones(size))
faces_of(lmo::FrankWolfe.ProbabilitySimplexLMO, size) = Polytope(zeros(size), fill(lmo.right_side, size))
faces_of(lmo::FrankWolfe.HyperSimplexLMO, size) = Polytope(zeros(size), fill(lmo.radius, size))
faces_of(lmo::FrankWolfe.UnitSimplexLMO, size) = capped(size, lmo.right_side, 1)
faces_of(lmo::FrankWolfe.UnitHyperSimplexLMO, size) = capped(size, lmo.radius, lmo.K)
faces_of(lmo::FrankWolfe.BoxLMO, size) = Polytope(vec(transposed(lmo.lower_bounds)), vec(transposed(lmo.upper_bounds)))

"Fill `block.vertex` with a vertex that minimises `direction` on the smallest face that holds `x`."
function face_vertex!(block::Block, faces::Polytope, direction, x)
    (; lower, upper, rows, limits) = faces
    # It is 1 at a lower bound, −1 at an upper one, and 0 in between.
    sides = map(x, lower, upper) do entry, low, high
        rounding = 4 * eps() * max(abs(low), abs(high))
        return entry <= low + rounding ? 1 : entry >= high - rounding ? -1 : 0
    end
    costs, widths = block.question, upper .- lower
    costs .= direction .* iszero.(sides)
    # This outweighs all that the free coordinates can gain.
    penalty = 2 * dot(abs.(costs), widths)
    penalty = penalty > 0 ? penalty : 1.0
    tight = Float64.(limits .- rows * x .<= NEGLIGIBLE .* max.(1, abs.(limits)))
    costs .+= penalty .* (ifelse.(widths .> 0, sides ./ widths, 0.0) .- rows' * tight)
    return find_vertex!(block)
end

"The largest step, up to 1, for which `x − step·d` is feasible."
function longest_step(faces::Polytope, d, x)
    step = 1.0
    for (entry, rate, low, high) in zip(x, d, faces.lower, faces.upper)
        iszero(rate) && continue
        bound = rate > 0 ? low : high
        step = min(step, max(0.0, (entry - bound) / rate))
        # Rounding must not carry the point past a bound, where the objective may be undefined.
        if step > 0 && sign(rate) * (entry - step * rate - bound) < 0
            step = prevfloat(step)
        end
    end
    for (slack, rate) in zip(faces.limits .- faces.rows * x, faces.rows * d)
        if rate < -sqrt(eps())  # a smaller rate is a rounding error along the row's face
            step = min(step, max(0.0, -slack / rate))
        end
    end
    return step
end

"A flat row-major vector in the shape that `lmo` takes."
shaped(lmo::ShapedLMO, flat) = transposed(reshape(flat, reverse(size(lmo.direction))))

function face_vertex!(block::Block, (; lmo)::OwnFaces, direction, x)
    found = FrankWolfe.compute_inface_extreme_point(lmo.inner, shaped(lmo, direction), shaped(lmo, x); lazy=false)
    if !(found isa AbstractArray && length(found) == length(x) && all(isfinite, found))
        error("the in-face LMO of $(typeof(lmo.inner)) returned $(summary(found)), not $(length(x)) finite numbers")
    end
    return unpack!(block.vertex, found)
end

function longest_step((; lmo)::OwnFaces, d, x)
    return clamp(Float64(FrankWolfe.dicg_maximum_step(lmo.inner, shaped(lmo, d), shaped(lmo, x))), 0.0, 1.0)
end

"Give the next block the faces of the host's polytope. Its rows are in coordinate format, and count from 0."
function add_host_faces(
    handle::Int, lower::Int, upper::Int, limits::Int, row::Int, column::Int, value::Int,
    size::Int, count::Int, entries::Int,
)
    numbers(address, length) = copy(borrow(Float64, address, length))
    places(address) = borrow(Int, address, entries) .+ 1
    rows = sparse(places(row), places(column), numbers(value, entries), count, size)
    push!(session(handle).faces, Polytope(numbers(lower, size), numbers(upper, size), rows, numbers(limits, count)))
    return nothing
end

"Give the next block the faces of a Julia LMO."
add_julia_faces(handle::Int, lmo::Int, size::Int) = (push!(session(handle).faces, faces_of(HELD[lmo], size)); nothing)

"0 if the faces of an LMO are known, and else the address of its name."
function name_if_faceless(lmo::Int, size::Int)
    return faces_of(HELD[lmo], size) === nothing ? Int(Base.unsafe_convert(Ptr{UInt8}, name_of(HELD[lmo])::Symbol)) : 0
end

name_of(lmo::ShapedLMO) = name_of(lmo.inner)
name_of(lmo::Function) = nameof(lmo)
name_of(@nospecialize(lmo)) = nameof(typeof(lmo))
