package e2e

import "testing"

// The runtime may make a primary context current before or after it retains it.
func TestRuntimesOwnContexts(t *testing.T) {
	var bindings []binding
	for machine, env := range map[string][]string{
		"two_gpus":              nil,
		"one_gpu":               {"CUDASIM_DEVICES=1"},
		"two_gpus_retain_first": {"CUDASIM_RETAIN_FIRST=1"},
		"one_gpu_retain_first":  {"CUDASIM_DEVICES=1", "CUDASIM_RETAIN_FIRST=1"},
	} {
		for _, name := range []string{"primary", "primary-stripped"} {
			bindings = append(bindings, binding{name: machine + "/" + name, program: name, prepare: func(j *job) {
				if env != nil {
					needSimulator(j.t)
				}
				// Any of the threads may be the one that makes a context.
				j.env, j.varies = append(j.env, env...), true
			}})
		}
	}
	eachBinding(t, bindings, []string{"default_device", "chosen_device", "threads"}, func(r *result) {
		r.wantExact().wantNoStderr(`unknown|invalid free`)
	})
}

func TestNoRoomForAContext(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.setenv("CUDASIM_CAPACITY", "100M")
		r := j.run(program("primary"), "no_room")
		r.wantStderr(`out of memory`)
		r.wantNoStderr(`device is unknown`)
	})
}

// A busy agent comes this late, since a process waits for it only for a short time.
func TestNeighbourLeavesNoRoomForAContext(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.useCard()
		others := j.startNeighbour()
		j.setenv("CUDASIM_CONTEXT_COST", "3G")
		r := j.run(program("primary"), "no_room_to_start")
		r.wantStderr(`CUDA could not create a context`)
		evidence := r.failure().Evidence
		j.wantEqual("the cause", evidence.Cause, "other_process")
		j.wantEqual("the other processes", evidence.Split.OtherProcesses, &others)
	})
}

func TestAttachJustBeforeTheFirstRetain(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		j.useCard()
		app := j.spawn(j.command(program("card"), "before_first_retain"))
		app.awaitOutput("current")
		tracer := j.attach(app.pid)
		app.send("\n")
		j.wantEqual("the program's status", app.exit(), 0)
		r := tracer.wait().wantStatus(0)
		j.wantEqual("the bytes on its device", inUse(r.heap.where("device=1")), j.printed(app.stdout(), "footprint"))
		r.wantNoStderr("device is unknown")
	})
}
