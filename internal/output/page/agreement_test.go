package page_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/serve"
	"github.com/vramprof/vramprof/internal/output/summary"
	"github.com/vramprof/vramprof/internal/output/top"
)

// Every output is asked what was held at the end, at the peak, at the failure and at
// some time, and what grew. Each must give the numbers that the job counted for itself.
// The test is in this folder because it needs the browser.
func TestEveryOutputGivesTheSameNumbers(t *testing.T) {
	const jobs, jobsWithHolders, slowJobs = 100, 30, 5
	for seed := range uint64(jobs) {
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) {
			a := &asker{T: t, job: randomJob(t, seed, false), from: 1 + int(seed)%(seconds-1)}
			a.askProfiles()
			a.askSplits()
			a.askText()
			a.askTop(a.dir, true)
			a.askServer(seed < slowJobs)
			if seed < slowJobs {
				a.askPage()
			}
			if seed < jobsWithHolders {
				a.job = randomJob(t, seed, true)
				a.askProfiles()
				a.askFrames()
				a.askCategories(seed < slowJobs/2)
			}
		})
	}
}

type asker struct {
	*testing.T
	*job
	from int // the second from which growth is asked for
}

func (a *asker) end() state { return a.after[seconds] }

func (a *asker) want(what string, got, want any) {
	a.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		a.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (a *asker) report() *report.Report {
	r, err := report.Open([]string{a.dir})
	check(a.T, err)
	return r
}

func stateOf(p *pprof.Profile) state {
	s := newState()
	for _, sample := range p.Sample {
		rank, _ := strconv.Atoi(sample.Label["device"][0])
		frame := sample.Location[len(sample.Location)-1]
		// Cached bytes have their own leaf beneath the stack that made the arena.
		if sample.Label["state"][0] == "cached" {
			frame = sample.Location[0]
		}
		s[rank].add(frame.Line[0].Function.Name, sample.Value[3])
	}
	return s
}

func (a *asker) askProfiles() {
	r, err := vramprof.Open(a.dir)
	check(a.T, err)
	from := fmt.Sprint(a.from, "s")
	for options, want := range map[vramprof.ProfileOptions]state{
		{}: a.end(), {Name: "peak"}: a.peak, {Name: "oom"}: a.failure, {At: from}: a.after[a.from],
		{Since: from}: a.end().since(a.after[a.from]), {Since: from, AllFrames: true}: a.end().since(a.after[a.from]),
	} {
		p, err := r.Profile(options)
		check(a.T, err)
		a.want(fmt.Sprintf("the profile %+v", options), stateOf(p), want)
	}
}

type split struct{ Used, Cached, Context, Capacity int64 }

func splitOf(a amounts) split { return split{a.used(), a[cached], a[overhead], capacity} }

func (a *asker) askSplits() {
	var text bytes.Buffer
	var document struct {
		Devices  []struct{ End, Peak split }
		Findings []struct{ Evidence struct{ Split *split } }
	}
	check(a.T, jsonreport.Write(&text, a.report()))
	check(a.T, json.Unmarshal(text.Bytes(), &document))
	r, err := vramprof.Open(a.dir)
	check(a.T, err)
	public := func(s vramprof.Split) split { return split{s.Used, s.Cached, *s.Context, *s.Capacity} }
	for rank := range ranks {
		want, inJSON, inGo := []split{splitOf(a.end()[rank]), splitOf(a.peak[rank])}, document.Devices[rank], r.Devices()[rank]
		a.want("the JSON's end and peak", []split{inJSON.End, inJSON.Peak}, want)
		a.want("the Go package's end and peak", []split{public(inGo.End), public(inGo.Peak)}, want)
	}
	// The request is larger than anything else.
	a.want("the JSON's failure", *document.Findings[0].Evidence.Split, splitOf(a.failure[ranks-1]))
	a.want("the Go package's failure", public(*r.Findings()[0].Split), splitOf(a.failure[ranks-1]))
}

// wantLine takes a line of words, in which * stands for anything.
func (a *asker) wantLine(text string, words ...string) {
	a.Helper()
	pattern := strings.NewReplacer(" ", `\s+`, `\*`, `.*`).Replace(regexp.QuoteMeta(strings.Join(words, " ")))
	if !regexp.MustCompile(`(^|\s)` + pattern + `(\s|$)`).MatchString(text) {
		a.Errorf("no line is %q in:\n%s", words, text)
	}
}

func (a *asker) askText() {
	var full, checked strings.Builder
	r := a.report()
	check(a.T, summary.Write(&full, r))
	_, results := r.Check(report.Gate{MaxPeak: new(int64(capacity))})
	summary.WriteCheck(&checked, r, results)
	for rank, end := range a.end() {
		a.wantLine(full.String(), fmt.Sprint(100+rank), "python *", humanize.Comma(end.used()), quantity.Bytes(end[cached]), quantity.Bytes(end[overhead]))
		a.wantLine(full.String(), "In bytes:", humanize.Comma(a.peak[rank].used()), "used,")
		a.wantLine(checked.String(), fmt.Sprintf("device %d peaked at * (%s bytes),", rank, humanize.Comma(a.peak[rank].used())))
	}
	for title, want := range map[string]state{"failure": a.failure, "peak": a.peak, "end": a.end()} {
		_, section, _ := strings.Cut(full.String(), "Largest stacks at the "+title)
		section, _, _ = strings.Cut(section, "\n\n")
		sumOf := func(pattern string) (sum int64) {
			for _, row := range regexp.MustCompile(pattern).FindAllStringSubmatch(section, -1) {
				bytes, err := quantity.ParseSize(row[1])
				check(a.T, err)
				sum += bytes
			}
			return sum
		}
		// A line has a row for each of its large holders, and the smallest rows may be left out.
		var missing int64
		for _, function := range functions {
			sum := sumOf(`(?m)^  (\S+ \S+) in .*\n +` + function + `  train:9`)
			if missing += want.total()[function] - sum; sum > want.total()[function] {
				a.Errorf("the rows of %s at the %s have %d bytes, want %d:%s", function, title, sum, want.total()[function], section)
			}
		}
		a.want("what is in no row at the "+title, sumOf(`and (\S+ \S+) in smaller places`), missing)
	}
}

func (a *asker) askTop(target string, withGrowth bool) {
	file, err := os.Create(filepath.Join(a.TempDir(), "top.txt"))
	check(a.T, err)
	defer file.Close()
	check(a.T, top.Run(a.Context(), target, "", file, file))
	text, err := os.ReadFile(file.Name())
	check(a.T, err)
	growth := a.end().since(a.after[seconds/2])
	column := func(bytes int64) []string {
		if !withGrowth || bytes == 0 {
			return nil
		}
		return []string{quantity.Signed(bytes)}
	}
	for rank, end := range a.end() {
		a.wantLine(string(text), append([]string{
			fmt.Sprint(100 + rank), "python", quantity.Bytes(end.used()), quantity.Bytes(end[cached]), quantity.Bytes(end.used() + end[cached] + end[overhead]),
		}, column(growth[rank].used())...)...)
	}
	for rank := range ranks {
		for path, bytes := range a.blocksBy("end", func(block allocation) string { return fmt.Sprint(block.origin.Device.Index, " ", block.Path) }) {
			if strings.HasPrefix(path, fmt.Sprint(rank)) {
				a.wantLine(string(text), quantity.Bytes(bytes), fmt.Sprint(100+rank), path)
			}
		}
	}
	for _, function := range functions {
		if bytes := a.end().total()[function]; bytes > 0 {
			a.wantLine(string(text), append([]string{function, "train:9 (through empty nn.py:1) *", quantity.Bytes(bytes)}, column(growth.total()[function])...)...)
		}
	}
}

// replayed serves a job as if it were running. Now gives an earlier second once, if one is set.
type replayed struct {
	*asker
	earlier chan int
}

func (r replayed) Now(context.Context) (*query.Job, error) {
	j, err := query.Open([]string{r.dir})
	if len(r.earlier) > 0 && err == nil {
		until, accounts := time.Duration(<-r.earlier)*time.Second, snapshot.Emptied(j.Accounts)
		for tick := range j.Ticks() {
			if tick.Time <= until {
				tick.Apply(accounts)
			}
		}
		j.Accounts = accounts
	}
	return j, err
}

func (r replayed) Totals(ctx context.Context) (*query.Job, error)  { return r.Now(ctx) }
func (r replayed) History(ctx context.Context) (*query.Job, error) { return r.Now(ctx) }
func (r replayed) Holders(ctx context.Context) (*query.Job, error) { return r.Now(ctx) }
func (replayed) Lost() uint64                                      { return 0 }
func (replayed) Health() error                                     { return nil }

func (a *asker) askServer(withGrowth bool) {
	server, err := serve.Listen(serve.Options{Address: "0"})
	check(a.T, err)
	defer server.Close()
	backend := replayed{a, make(chan int, 1)}
	server.Start(backend, "")
	get := func(path string) []byte {
		response, err := http.Get(server.URL() + path)
		check(a.T, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		check(a.T, err)
		return body
	}
	wantProfile := func(name string, want state) {
		p, err := pprof.ParseData(get("debug/pprof/" + name))
		check(a.T, err)
		a.want("the route "+name, stateOf(p), want)
	}
	wantProfile("heap", a.end())
	wantProfile("peak", a.peak)
	wantProfile("oom", a.failure)
	walked, err := pprof.ParseData(get("debug/pprof/holders"))
	check(a.T, err)
	a.wantHolders("the route holders", pathsOf(walked), "end", true)
	if withGrowth {
		backend.earlier <- a.from
		wantProfile("heap?seconds=1", a.end().since(a.after[a.from]))
	}
	metrics := string(get("metrics"))
	for rank, end := range a.end() {
		for state, bytes := range map[string]int64{"used": end.used(), "cached": end[cached], "unexplained": end[overhead]} {
			a.wantLine(metrics, fmt.Sprintf(`vramprof_memory_bytes{*device="%d"*state=%q}`, rank, state), strconv.FormatFloat(float64(bytes), 'g', -1, 64))
		}
	}
	a.askTop(server.URL(), false)
}

func (a *asker) askPage() {
	tab := page.OpenTab(a.T, a.report())
	lines := func() amounts {
		found := amounts{}
		for line, bytes := range tab.Lines() {
			found.add(strings.TrimSuffix(line, " train:9"), bytes)
		}
		return found
	}
	for button, want := range map[string]state{"end": a.end(), "peak": a.peak, "failure": a.failure} {
		tab.Choose(button)
		a.want("the page's table at the "+button, lines(), want.total())
		for rank := 0; rank < ranks && button != "failure"; rank++ {
			bar := tab.Bar(rank)
			got := split{bar["used"], bar["cached"], bar["context and driver"], bar["free"]}
			got.Capacity += got.Used + got.Cached + got.Context
			a.want("the page's bar at the "+button, got, splitOf(want[rank]))
		}
	}
	tab.Select(time.Duration(a.from)*time.Second, (seconds-1)*time.Second)
	a.want("the page's growth", lines(), a.after[seconds-1].since(a.after[a.from]).total())
}
