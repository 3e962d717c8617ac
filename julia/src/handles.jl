# The host refers to Julia objects by number, and to its own arrays by address.

const HELD = Dict{Int,Any}()
const LAST_HANDLE = Ref(0)

function hold(@nospecialize(object))
    HELD[LAST_HANDLE[]+=1] = object
    return LAST_HANDLE[]
end

held(handle::Int) = HELD[handle]
release(handle::Int) = (delete!(HELD, handle); nothing)

"The host's memory as an array. The host keeps it alive."
borrow(::Type{T}, address::Int, sizes::Int...) where {T} = unsafe_wrap(Array, Ptr{T}(address), sizes)

"Convert between the host's row-major order and Julia's column-major order. The result is always a copy."
transposed(array::AbstractArray) = permutedims(array, ndims(array):-1:1)

function hold_array(address::Int, integer::Bool, shape::Int...)
    return hold(transposed(borrow(integer ? Int : Float64, address, reverse(shape)...)))
end

"The name under which a file's module keeps the value of its last expression."
const LAST_VALUE = Symbol("#last value")

"Run a user's file in a module of its own."
function load_file(path::String)
    home = Module(Symbol(basename(path)))
    Core.eval(home, :(include(path) = Base.include($home, path)))
    value = Base.include(home, path)
    Core.eval(home, :(const $LAST_VALUE = $(QuoteNode(value))))
    return home
end

hold_file(path::String) = hold(load_file(path))
