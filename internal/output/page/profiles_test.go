package page

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/query"
)

// The pprof exports are the oracle. They share none of the page's arithmetic.

type amount struct{ Objects, Bytes int64 }

func inUse(s *pprof.Sample) amount { return amount{s.Value[2], s.Value[3]} }

// export returns the samples that have some labels, given as names and values.
func (p *tab) export(s query.Selection, labels ...string) []*pprof.Sample {
	p.t.Helper()
	profile, err := p.Export(s)
	must(p.t, err)
	return slices.DeleteFunc(profile.Sample, func(s *pprof.Sample) bool {
		for pair := range slices.Chunk(labels, 2) {
			if !s.HasLabel(pair[0], pair[1]) {
				return true
			}
		}
		return inUse(s) == amount{}
	})
}

func totalBytes(samples []*pprof.Sample) (total int64) {
	for _, s := range samples {
		total += inUse(s).Bytes
	}
	return total
}

// framesOf names a sample's frames, leaf first.
func framesOf(s *pprof.Sample) []string {
	var names []string
	for _, location := range s.Location {
		for _, l := range location.Line {
			name := l.Function.Name
			if l.Line > 0 {
				name += fmt.Sprintf(" %s:%d", path.Base(l.Function.Filename), l.Line)
			}
			names = append(names, name)
		}
	}
	return names
}

// selected returns the times on the page, as `export` takes them.
func (p *tab) selected() query.Selection {
	p.t.Helper()
	times := p.numbers("#selection")
	if len(times) == 0 {
		p.t.Fatalf("no time is selected: %s", p.text("#selection"))
	}
	s := query.Selection{At: query.Moment(times[len(times)-1])}
	if len(times) == 2 {
		s.Since = new(time.Duration(times[0]))
	}
	return s
}

type listed struct {
	Line           string
	Bytes, Objects int64
	Age            int64
	Sizes          string
}

func (p *tab) table() []listed {
	p.t.Helper()
	return each[listed](p, "#lines tbody tr", `{
		Line: [...e.querySelectorAll("th b, th span, th .link")].map(part => part.textContent).join(" ").trim(),
		Bytes: Number(e.cells[1].firstChild?.value ?? 0), Objects: Number(e.cells[2].firstChild?.value ?? 0),
		Sizes: e.cells[3].textContent.replaceAll("\u00a0", " "), Age: Number(e.cells[4]?.firstChild?.value ?? 0)}`)
}

// wantTable expects each sample under its innermost line of the script.
func (p *tab) wantTable(samples []*pprof.Sample) {
	p.t.Helper()
	got, want := map[string]amount{}, map[string]amount{}
	for _, s := range samples {
		frames := framesOf(s)
		line := frames[max(slices.IndexFunc(frames, func(f string) bool { return strings.Contains(f, "train.py") }), 0)]
		if s.HasLabel("state", "cached") {
			line = frames[0] // cached bytes are not among the blocks of the line that made their arena
		}
		want[line] = amount{want[line].Objects + inUse(s).Objects, want[line].Bytes + inUse(s).Bytes}
	}
	for _, row := range p.table() {
		got[row.Line] = amount{row.Objects, row.Bytes}
	}
	isZero := func(_ string, a amount) bool { return a == amount{} }
	if diff := cmp.Diff(want, got, cmpopts.IgnoreMapEntries(isZero)); diff != "" || len(want) == 0 {
		p.t.Errorf("%s, the table has %d lines (-profile +page):\n%s", p.text("#selection"), len(got), diff)
	}
}

// wantFlame expects each frame's width to be its share of the stacks that are
// positive. Those that are too narrow may be left out.
func (p *tab) wantFlame(samples []*pprof.Sample) {
	p.t.Helper()
	isFolded := !eval[bool](p, `document.querySelector("#all-frames").checked`)
	byStack, want := map[string]int64{}, map[string]int64{}
	for _, s := range samples {
		frames := slices.DeleteFunc(framesOf(s), func(f string) bool { return isFolded && strings.Contains(f, "_call_impl") })
		byStack[strings.Join(append(frames, "all"), "\n")] += inUse(s).Bytes
	}
	for stack, bytes := range byStack {
		for frame := range strings.SplitSeq(stack, "\n") {
			want[frame] += max(bytes, 0)
		}
	}
	type cell struct {
		Name  string
		Bytes int64
		Share float64
	}
	got := map[string]int64{}
	for _, c := range each[cell](p, "#flame g", `{Name: e.getAttribute("name"), Bytes: Number(e.dataset.total),
		Share: e.querySelector("rect").getBBox().width / e.ownerSVGElement.clientWidth}`) {
		if off := c.Share - float64(c.Bytes)/float64(want["all"]); off < -0.002 || off > 0.002 {
			p.t.Errorf("%+v is not to scale", c)
		}
		got[c.Name] += c.Bytes
	}
	for frame, bytes := range want {
		if got[frame] != bytes && (got[frame] > bytes || bytes-got[frame] > want["all"]/50) {
			p.t.Errorf("%s, the flame graph has %d bytes in %s, want %d", p.text("#selection"), got[frame], frame, bytes)
		}
	}
	for frame := range got {
		if _, known := want[frame]; !known && !strings.HasPrefix(frame, "other: ") {
			p.t.Errorf("the flame graph has %s, and the profile does not", frame)
		}
	}
}

// wantStacks checks the heading, the table and the flame graph.
func (p *tab) wantStacks(samples []*pprof.Sample) {
	p.t.Helper()
	p.wantTable(samples)
	p.wantFlame(samples)
	if got := p.numbers("#lines tfoot")[0]; got != totalBytes(samples) {
		p.t.Errorf("the total is %d, want %d", got, totalBytes(samples))
	}
	// The rounded text must be the exact value's.
	for _, shown := range each[struct{ Text, Value string }](p, "#lines td data[title]", `{Text: e.textContent, Value: e.value}`) {
		exact, _ := humanize.ParseBytes(strings.TrimPrefix(shown.Value, "-"))
		read, err := humanize.ParseBytes(strings.NewReplacer("\u00a0", " ", "+", "", "−", "").Replace(shown.Text))
		if err != nil || max(read, exact)-min(read, exact) > exact/200 || strings.HasPrefix(shown.Text, "−") != (shown.Value[0] == '-') {
			p.t.Errorf("%s bytes are shown as %q", shown.Value, shown.Text)
		}
	}
}

// legend returns the values of a legend by name.
func (p *tab) legend(selector string) map[string]int64 {
	p.t.Helper()
	parts := map[string]int64{}
	for _, part := range each[listed](p, selector+" .legend li:not(.when):has(data)",
		`{Line: e.querySelector("span").textContent, Bytes: Number(e.querySelector("data").value)}`) {
		parts[part.Line] = part.Bytes
	}
	return parts
}

func barOf(position int) string { return fmt.Sprintf(`[data-device="%d"]`, position) }

// wantBar expects a device of the job to add up to its capacity.
func (p *tab) wantBar(position int, samples []*pprof.Sample, others int64) {
	p.t.Helper()
	want := map[string]int64{"other processes": others, "free": capacity - others - totalBytes(samples)}
	for _, s := range samples {
		name := map[string]string{"cached": "cached", "unexplained": "context and driver", "preexisting": "allocated before the attach"}[s.Label["state"][0]]
		if name == "" {
			name = s.Label["category"][0]
		}
		want[name] += inUse(s).Bytes
	}
	if diff := cmp.Diff(want, p.legend(barOf(position))); diff != "" {
		p.t.Errorf("%s, bar %d (-profile +page):\n%s", p.text("#selection"), position, diff)
	}
}
