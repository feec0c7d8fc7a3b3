"""Makes MXNet arrays through its pool, on the threads of its engine and with Gluon."""

import json
import tempfile

import mxnet as mx
import stopping

MIB = 1 << 20
GPU = mx.gpu(1)
WIDTH = 1024

arguments = stopping.parser(__doc__, ["arrays", stopping.FAILURE]).parse_args()
folder = tempfile.TemporaryDirectory()
trace = f"{folder.name}/trace.json"
mx.profiler.set_config(filename=trace, profile_memory=True, continuous_dump=False)
mx.profiler.set_state("run")


def counters():
    """MXNet's profiler notes each change of the bytes that live arrays have asked for."""
    mx.nd.waitall()
    mx.profiler.set_state("stop")
    mx.profiler.dump()
    name = f"Memory: gpu/{GPU.device_id}"
    with folder, open(trace) as file:
        changes = [event for event in json.load(file)["traceEvents"] if event.get("name") == name]
    latest = max(changes, key=lambda event: event["ts"])
    return {"version": mx.__version__, "requested_bytes": latest["args"][name]}


def make_array(size):
    return mx.nd.zeros(size, GPU, dtype="uint8")


def make_now(size):
    """An error of the engine is raised only by a call that waits."""
    array = make_array(size)
    array.wait_to_read()
    return array


on_host = [mx.nd.zeros(MIB), mx.nd.zeros(MIB, mx.cpu_pinned(GPU.device_id))]
odd = make_array(3 * MIB + 1)
dropped = [make_now(16 * MIB), make_now(64 * MIB)]
del dropped
mx.nd.waitall()
reused = make_array(16 * MIB)

# Python runs ahead of the engine, so the ops of both lines wait together.
first, second = [], []
for _ in range(50):
    first.append(make_array(8192) + 1)
    second.append(make_array(4096) + 1)
mx.nd.waitall()
stopping.fill_card(arguments, counters, make_now, mx.MXNetError)

net = mx.gluon.nn.Dense(WIDTH, in_units=WIDTH)
net.initialize(mx.init.Zero(), GPU)
trainer = mx.gluon.Trainer(net.collect_params(), "adam")
with mx.autograd.record():
    output = net(mx.nd.zeros((8, WIDTH), GPU))
output.backward()
trainer.step(8)

# Nothing else runs at the last change, so the order of the profiler's notes is certain.
del output
mx.nd.waitall()
last = make_now(4096)
stopping.reach("arrays", arguments, counters)
stopping.reach(stopping.EXIT, arguments, counters)
