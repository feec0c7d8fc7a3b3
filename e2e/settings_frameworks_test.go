//go:build frameworks

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/vramprof/vramprof/internal/analysis/recording"
)

const allocatorSettings = "allocator_settings.py"

// The script checks with each framework that these are the settings in effect.
var settingsInEffect = map[string]map[string]string{
	"torch_late":      {"max_split_size_mb": "128", "roundup_power2_divisions": "[256:1,>:4]", "CUBLAS_WORKSPACE_CONFIG": ":16:8"},
	"torch_calls":     {"expandable_segments": "True", "garbage_collection_threshold": "0.5", "pinned_num_register_threads": "2"},
	"jax_late":        {"XLA_CLIENT_MEM_FRACTION": "0.25"},
	"tensorflow_late": {"TF_FORCE_GPU_ALLOW_GROWTH": "true"},
	"cupy_late":       {"CUPY_GPU_MEMORY_LIMIT": "1073741824"},
}

func TestAllocatorSettings(t *testing.T) {
	t.Parallel()
	for i, c := range [][]string{
		{"torch216", "torch_late"}, {"torch25", "torch_late", "--no-holders"}, {"torch25", "torch_calls"}, {"torch211", "torch_calls"},
		{"jax012", "jax_late"}, {"tensorflow222", "tensorflow_late"}, {"cupy143", "cupy_late", "--no-holders"},
	} {
		t.Run(strings.Join(c, "_"), func(t *testing.T) {
			t.Parallel()
			j := newJob(t, sources[i%len(sources)])
			j.flags = c[2:]
			j.setenv("API_KEY", "hunter2-secret")
			r := j.start(append(j.inEnvironment(c[0], "python"), workload(t, allocatorSettings), c[1])...).wait().wantStatus(0)
			r.wantSettings(settingsInEffect[c[1]])
		})
	}
}

// The environment has the option that came too late, and PyTorch's own object has not.
func TestAllocatorSettingsAfterAnAttach(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		p := j.spawn(j.command(append(j.inEnvironment("torch216", "python"), workload(t, allocatorSettings), "torch_late", "wait")...))
		p.awaitOutput("ready")
		want := map[string]string{"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"} // nothing shows any more that this came too late
		for name, value := range settingsInEffect["torch_late"] {
			want[name] = value
		}
		j.attach(p.cmd.Process.Pid, "--no-holders").detach().wantSettings(want)
		p.send("\n")
		j.wantEqual("its exit status", p.exit(), 0)
	})
}

// wantSettings also looks for the script's secret in all of the unpacked recording.
func (r *result) wantSettings(want map[string]string) {
	r.t.Helper()
	all := r.document().Settings
	if len(all) != 1 {
		r.t.Fatalf("the settings are %v, want those of one process", all)
	}
	r.job.wantEqual("the settings", all[0].Values, want)

	const headerBytes = 12 // of the file, and of each chunk
	file, err := os.ReadFile(r.job.path(r.job.out, "run.vram"))
	must(r.t, err)
	var plain []byte
	for file = file[headerBytes:]; len(file) > 0; {
		end := headerBytes + binary.LittleEndian.Uint32(file)
		plain, err = zstd.DecodeTo(plain, file[headerBytes:end])
		must(r.t, err)
		file = file[end:]
	}
	for name := range want {
		r.job.wantEqual("whether the recording has "+name, bytes.Contains(plain, []byte(name)), true)
	}
	r.job.wantEqual("whether the recording has the secret", bytes.Contains(plain, []byte("hunter2")), false)
}

func TestModesOfParameters(t *testing.T) {
	t.Parallel()
	for i, environment := range []string{"torch25", "torch216"} {
		t.Run(environment, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, sources[i%len(sources)])
			j.start(append(j.inEnvironment(environment, "python"), workload(t, "torch_modes.py"))...).wait().wantStatus(0)
			r, err := recording.Open(j.path(j.out))
			must(t, err)
			got := map[string]string{}
			for _, s := range r.Censuses[len(r.Censuses)-1].Shares {
				got[s.Module] = fmt.Sprint(s.Eval, " ", s.Optimizer)
			}
			// The tied weight is also that of a module in training mode.
			j.wantEqual("eval and the optimizer", got, map[string]string{"frozen": "true ", "tied": "false ", "head": "false AdamW"})
		})
	}
}
