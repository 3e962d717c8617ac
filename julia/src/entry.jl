# The host's only entry point, a C function. PythonCall's general conversion of arguments would take over a
# second to compile in every process; this is precompiled, and a callback through it allocates nothing.

"A host function without arguments. `caller(object)` calls it, and returns null if it raised."
struct Callback <: Function
    caller::Ptr{Cvoid}
    object::Ptr{Cvoid}
end

"The host holds its own exception, and raises it once Julia has unwound."
struct HostRaised <: Exception end

function (callback::Callback)()
    ccall(callback.caller, Ptr{Cvoid}, (Ptr{Cvoid},), callback.object) == C_NULL && throw(HostRaised())
    return nothing
end

const MESSAGE = Ref("")

"""
Call the function named by the first argument. `kinds` has a letter for each 64-bit word after the first,
which is the host's `caller`. Returns the function's integer, 0 for nothing, or -1 with the error in `message()`.
"""
function enter(kinds::Cstring, words::Ptr{Int})::Int
    try
        arguments = Any[]
        for (place, kind) in enumerate(unsafe_string(kinds))
            word = unsafe_load(words, place + 1)
            push!(
                arguments,
                kind == 'i' ? word :
                kind == 'b' ? word != 0 :
                kind == 'f' ? reinterpret(Float64, word) :
                kind == 's' ? unsafe_string(Ptr{UInt8}(word)) :
                Callback(Ptr{Cvoid}(unsafe_load(words)), Ptr{Cvoid}(word)),
            )
        end
        result = invokelatest(getglobal(PyfwWdro, Symbol(popfirst!(arguments)::String)), arguments...)
        return result isa Int ? result : 0
    catch error
        error isa HostRaised || (MESSAGE[] = invokelatest(describe, error)::String)
        return -1
    end
end

describe(@nospecialize(error)) = String(first(sprint(showerror, error), 1000))

message() = Int(pointer(MESSAGE[]))

entry_address() = Int(@cfunction(enter, Int, (Cstring, Ptr{Int})))
