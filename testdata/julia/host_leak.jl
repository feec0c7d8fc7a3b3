# Short strings pile up in a global array, beside a function that makes ten times as many.
# With the argument `clear`, the array is emptied at the end, and filled again to half its size.
include("../../examples/packages/CUDACalls/local/src/CUDACalls.jl")
using .CUDACalls

const STEPS, PER_STEP = 100, 16_000
const logs = [String[] for _ in 1:Threads.nthreads()]

@noinline function log_messages(log, step, count)
    for i in 1:count
        push!(log, repeat('x', 100 + (step + i) % 20))  # ALLOCATES
    end
end

@noinline make_temporary(i) = repeat('y', 100 + i % 20)

@noinline innocent(count) = sum(i -> sizeof(make_temporary(i)), 1:count)

function train()
    for step in 1:STEPS
        unsafe_free!(CuArray(ones(Float32, 32, 32)))
        Threads.@threads for log in logs
            innocent(10 * PER_STEP ÷ length(logs))
            log_messages(log, step, PER_STEP ÷ length(logs))
        end
        sleep(0.01)
    end
end

function live_bytes()
    GC.gc()
    GC.gc()
    return Base.gc_live_bytes()
end

before = live_bytes()
train()
if "clear" in ARGS
    foreach(log -> sizehint!(empty!(log), 0), logs)
    log_messages(logs[1], 0, 50 * PER_STEP)
end
println("kept: ", live_bytes() - before)
