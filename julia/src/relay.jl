# The host may be called only from the task that it called: another task has another stack, and may be on another
# thread. A relay runs code that starts tasks of its own, and carries their calls of the host back.

struct Relay
    home::Task
    requests::Channel{Any}
    answers::Channel{Any}
end

Relay() = Relay(current_task(), Channel{Any}(1), Channel{Any}(1))

"The result of `request()`, which runs on the relay's own task. Only one task may ask at a time."
function at_home(@nospecialize(request), relay::Relay)
    current_task() === relay.home && return request()
    put!(relay.requests, request)
    return take!(relay.answers)
end

"Run `work()` on another task, and serve its requests until it ends. An exception in a request comes out unchanged."
function serve(@nospecialize(work), relay::Relay)
    failure = Ref{Any}(nothing)
    worker = @async try
        work()
    catch error
        failure[] = error
    finally
        put!(relay.requests, nothing)
    end
    try
        while (request = take!(relay.requests)) !== nothing
            put!(relay.answers, request())
        end
    finally
        # This fails a request that is still waiting, so that the worker ends before the host frees its buffers.
        close(relay.answers)
        wait(worker)
    end
    failure[] === nothing || throw(failure[])
    return nothing
end
