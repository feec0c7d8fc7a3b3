package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// document is `report --format json`, as a user's program would declare it.
type document struct {
	Incomplete, Notes []string
	Answer            *finding
	Peak              struct {
		Message string
		Advice  []advice
	} `json:"peak_explanation"`
	Findings []finding
	Devices  []struct {
		Device, Name   string
		End, Peak      split
		ReservedPeak   int64            `json:"reserved_peak"`
		DriverPeak     int64            `json:"driver_peak"`
		AllocatorPeaks map[string]int64 `json:"allocator_peaks"`
	}
	Recordings []struct{ Seconds float64 }
	Pinned     []struct{ Used, Cached int64 }
	Settings   []struct{ Values map[string]string } `json:"allocator_settings"`
}

type finding struct {
	Kind, Message, Device, Category, Op string
	PID                                 int64
	Bytes                               int64
	origin
	Root       origin `json:"root_cause_origin"`
	Advice     []advice
	HostCauses []hostCause `json:"host_causes"`
	Evidence   struct {
		Objects           int64
		Cause, Object     string
		Pinned, Uncertain bool
		Approximate       bool
		Split             split
		RootCause         string `json:"root_cause"`
		RootBytes         int64  `json:"root_cause_bytes"`

		OtherProcesses []neighbor `json:"other_processes"`
		Cache          struct {
			Reason      string
			ReasonBytes int64 `json:"reason_bytes"`
		}
	}
}

type neighbor struct {
	PID                   int64
	Process, Rank         string
	Bytes, Used, Reserved int64
	Traced                bool
}

type hostCause struct {
	Share  float64 `json:"growth_share"`
	Bytes  int64
	Holder string
	Stack  []frame
}

type frame struct {
	Function, File string
	Line           int64
}

type origin struct {
	Stack   []frame
	Holders []struct {
		Path  string
		Bytes int64
	}
}

type advice struct {
	Code, Text string
	SavesBytes int64 `json:"saves_bytes"`
}

type split struct {
	Used, Cached                      int64
	Categories                        map[string]int64
	Context, Reserved, Free, Capacity *int64
	OtherProcesses                    *int64 `json:"other_processes"`
}

func (r *result) document() (d document) {
	r.t.Helper()
	text, _ := r.job.invoke(0, "report", "--format", "json", r.job.out)
	must(r.t, json.Unmarshal([]byte(text), &d))
	return d
}

// wantFindings checks the kinds of all findings but what was simply held, and
// returns the largest of each kind.
func (r *result) wantFindings(kinds ...string) map[string]finding {
	r.t.Helper()
	largest := map[string]finding{}
	all := r.document().Findings
	for _, f := range slices.Backward(all) {
		if f.Kind != "held_at_exit" {
			largest[f.Kind] = f
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(kinds)), keys(largest), cmpopts.EquateEmpty()); diff != "" {
		r.t.Fatalf("the findings differ (-want +got):\n%s\n%+v", diff, largest)
	}
	return largest
}

func (f finding) leaf() string {
	if len(f.Stack) == 0 {
		return ""
	}
	return f.Stack[0].Function
}

// profile reads another of a run's profiles, or returns nil.
func (r *result) profile(name string) *heapProfile {
	r.t.Helper()
	return readProfile(r.t, r.job.path(r.job.out, name+".pb.gz"))
}

// printed returns a number that the program has printed as "name: number".
func (j *job) printed(stdout, name string) int64 {
	j.t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + `: (\d+)$`).FindStringSubmatch(stdout)
	if match == nil {
		j.t.Fatalf("the program did not print %s:\n%s", name, tail(stdout))
	}
	number, err := strconv.ParseInt(match[1], 10, 64)
	must(j.t, err)
	return number
}

func (r *result) printed(name string) int64 {
	r.t.Helper()
	return r.job.printed(r.stdout, name)
}

func (j *job) wantEqual(what string, got, want any) {
	j.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		j.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func inUse(samples []sample) int64 { return total(samples).InUseBytes }
