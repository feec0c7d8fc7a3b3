package recording_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// These files are written key by key from the manual's description, and not by our writer.

type object = map[string]any

// fileOf gives account number i one object of 2^(10+i) bytes.
func fileOf(t *testing.T, format uint32, accounts []object, more object) *query.Job {
	t.Helper()
	var changes []byte
	for i := range accounts {
		for _, column := range []int64{min(int64(i), 1), 1, 1024 << i, 1, 1024 << i} {
			changes = binary.AppendVarint(changes, column)
		}
	}
	chunk := object{
		"run": object{"host": "node"}, "devices": []object{{"index": 0}}, "processes": []object{{"pid": 7, "name": "app"}},
		"locations": []object{{"file": -1, "language": 2, "frames": []object{{"function": "f"}}}}, "stacks": []object{{"locations": []int{0}}},
		"accounts": accounts, "ticks": []object{{"time": 5, "changes": changes}}, "end": true,
	}
	maps.Copy(chunk, more)
	plain, err := cbor.Marshal(chunk)
	if err != nil {
		t.Fatal(err)
	}
	r, err := recording.Read(bytes.NewReader(recording.PackAs(format, plain)))
	if err != nil {
		t.Fatal(err)
	}
	return query.Merge(r)
}

// linesOf lists the samples of each space's profile, with KiB and some labels.
func linesOf(t *testing.T, j *query.Job) (lines []string) {
	t.Helper()
	for space := range event.Space(len(event.SpaceNames)) {
		p, err := j.Export(query.Selection{At: query.End, Space: space})
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range p.Sample {
			labels := slices.Concat(s.Label["state"], s.Label["allocator"], s.Label["kind"], s.Label["object"], s.Label["stream"])
			lines = append(lines, fmt.Sprint(space, " ", s.Value[3]>>10, " ", s.Location[0].Line[0].Function.Name, " ", labels))
		}
	}
	return lines
}

func TestEveryCodeOfFormat1(t *testing.T) {
	pinnedFailure := object{"pinned": true, "code": 2, "count": 1, "size": 9}
	j := fileOf(t, 1, []object{
		{"allocator": 1}, {"allocator": 2}, {"allocator": 3}, {"allocator": 1, "arena": true},
		{"kind": 1}, {"kind": 2}, {"kind": 3}, {"kind": 4}, {"pinned": true},
		{"class": 1, "kind": 2}, {"class": 2}, {"class": 3}, {"class": 4}, {"class": 5}, {"class": 6}, {"class": 7},
	}, object{
		"oom": object{"failure": pinnedFailure}, "failed_calls": []object{pinnedFailure},
		"state": object{
			"devices": []object{{"allocator_peaks": []int{1, 2, 3, 4}}}, "failures": []object{pinnedFailure}, "saw_call": true,
			"incomplete": []string{"a gap", "past a limit: too much"}, "notes": []string{"a note"},
		},
	})
	if diff := cmp.Diff([]string{
		"device 1 f [used pytorch linear]", "device 2 f [used bfc linear]", "device 4 f [used cupy linear]",
		"device 16 f [used cuda managed]", "device 32 f [used cuda async]", "device 64 f [used cuda vmm]", "device 128 f [used cuda array]",
		"device 512 [kept by CUDA pool, estimated] [cached cuda async]", "device 1024 [context and driver] [unexplained]",
		"device 2048 [allocated before the attach] [preexisting]", "device 7 [cached by PyTorch] [cached pytorch linear]",
		"pinned 256 f [used cuda linear]",
		"objects 4096 f [context]", "objects 8192 f [module]", "objects 16384 f [graph]", "objects 32768 f [ipc]",
	}, linesOf(t, j)); diff != "" {
		t.Error(diff)
	}
	peaks := map[string]int64{}
	for id, bytes := range j.Devices[0].AllocatorPeaks {
		peaks[id.Label()] = bytes
	}
	if diff := cmp.Diff(map[string]int64{"cuda": 1, "pytorch": 2, "bfc": 3, "cupy": 4}, peaks); diff != "" {
		t.Error(diff)
	}
	if j.OOMs()[0].OnDevice() || j.Failures[0].OnDevice() || j.FailedCalls[0].OnDevice() {
		t.Error("a failure of pinned memory is taken for one on the GPU")
	}
	if got := j.Warnings(); fmt.Sprint(got) != "[incomplete: a gap incomplete: past a limit: too much note: a note]" || !got.Has(warnings.LimitReached) {
		t.Errorf("the warnings are %#v", got)
	}
}

func TestNamesFromANewerVramprof(t *testing.T) {
	names := object{
		"allocators": []string{"Future", "PyTorch", "CUDA"}, "spaces": []string{"host", "device"}, "languages": []string{"native", "python", "mojo"},
		"classes": []string{"allocation", "firmware"}, "kinds": []string{"linear", "sparse"},
	}
	onHost := object{"device": -1, "allocator": 2, "code": 2}
	accounts := []object{
		onHost, {"space": 1, "labels": 1}, {"space": 1, "allocator": 1}, {"space": 1, "arena": true}, {"space": 1, "allocator": 2, "kind": 1},
	}
	more := object{
		"names": names, "label_sets": [][][]string{{{"state", "forged"}, {"stream", "7"}}}, "a_new_key": 1, "oom": object{"failure": onHost},
		"peaks": []object{{"layer": 0, "bytes": 22 << 10, "time": 5}, {"layer": 9}},
		"state": object{
			"devices": []object{{"allocator_peaks": []int{2048}}}, "saw_call": true, "failures": []object{onHost},
			"warnings": []object{{"level": "alarm", "code": "on_fire", "message": "it is hot", "fix": "cool it"}},
		},
	}
	j := fileOf(t, 2, accounts, more)
	if diff := cmp.Diff([]string{
		"device 2 f [used future linear 7]", "device 4 f [used pytorch linear]", "device 16 f [used cuda sparse]",
		"device 6 [cached by Future] [cached future linear]",
	}, linesOf(t, j)); diff != "" {
		t.Error(diff)
	}
	if peak := j.At(query.Peak).Totals(); peak.Used.Bytes != 22<<10 {
		t.Errorf("the peak is %+v", peak)
	}
	var text strings.Builder
	r := report.New(j)
	if err := errors.Join(summary.Write(&text, r), jsonreport.Write(&text, r), page.Write(io.Discard, r)); err != nil {
		t.Error(err)
	}
	for _, want := range []string{"Future had another 6.0 KiB cached", `"future": 2048`, `note: memory in the space "host" is left out`, "it is hot; cool it"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("the reports lack %s:\n%s", want, &text)
		}
	}
	// A level that we do not know may be a serious one.
	if serious := j.Warnings().Serious(); len(serious) != 1 || serious[0].Code != "on_fire" {
		t.Errorf("the serious warnings are %v", serious)
	}

	// Without this memory the device would not add up.
	j = fileOf(t, 2, append(accounts, object{"space": 1, "class": 1}), more)
	if !j.Warnings().Only(warnings.Incomplete).Has(warnings.NewerRecording) {
		t.Errorf("the warnings are %v", j.Warnings())
	}
}
