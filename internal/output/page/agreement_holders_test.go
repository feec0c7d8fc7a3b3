package page_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/page"
)

// pathsOf adds up the used bytes by their frames, the root first.
func pathsOf(p *pprof.Profile) amounts {
	return sumOf(p, func(s *pprof.Sample) (path string) {
		for _, l := range slices.Backward(s.Location) {
			path += l.Line[0].Function.Name
		}
		return path
	})
}

func sumOf(p *pprof.Profile, nameOf func(*pprof.Sample) string) amounts {
	sum := amounts{}
	for _, s := range p.Sample {
		if s.Label["state"][0] == "used" {
			sum.add(nameOf(s), s.Value[3])
		}
	}
	return sum
}

func (a *asker) blocksBy(moment string, nameOf func(allocation) string) amounts {
	sum := amounts{}
	for _, block := range a.blocks[moment] {
		sum.add(nameOf(block), block.size)
	}
	return sum
}

// wantHolders allows a moment without a census to name less than a holder had, but never more.
func (a *asker) wantHolders(what string, got amounts, moment string, isExact bool) {
	a.Helper()
	want := a.blocksBy(moment, func(block allocation) string { return block.Path.String() })
	if isExact {
		a.want(what, got, want)
	}
	for path, bytes := range got {
		if !strings.HasPrefix(path, "[") && bytes > want[path] {
			a.Errorf("%s: %s has %d bytes at %s, but held only %d", what, path, bytes, moment, want[path])
		}
	}
}

func (a *asker) moments() []string { return []string{"end", "peak", "oom", fmt.Sprint(a.from, "s")} }

func (a *asker) profile(o vramprof.ProfileOptions) *pprof.Profile {
	r, err := vramprof.Open(a.dir)
	check(a.T, err)
	p, err := r.Profile(o)
	check(a.T, err)
	return p
}

// askFrames checks that only the frames differ between the profiles by stack, by module and by holder.
func (a *asker) askFrames() {
	totals := func(p *pprof.Profile) amounts {
		sum := amounts{}
		for _, s := range p.Sample {
			for i, value := range s.Value {
				labels := fmt.Sprint(p.SampleType[i].Type, s.Label["device"], s.Label["state"], s.Label["module"])
				if sum.add(labels, value); strings.HasPrefix(labels, "inuse") {
					sum.add(fmt.Sprint(labels, s.Label["category"]), value)
				}
			}
		}
		return sum
	}
	for _, at := range a.moments() {
		byStack := totals(a.profile(vramprof.ProfileOptions{At: at}))
		byModule, byHolder := a.profile(vramprof.ProfileOptions{At: at, By: "module"}), a.profile(vramprof.ProfileOptions{At: at, By: "holder"})
		a.want("the totals by module at "+at, totals(byModule), byStack)
		a.want("the totals by holder at "+at, totals(byHolder), byStack)
		a.want("the modules at "+at, pathsOf(byModule), a.blocksBy(at, func(block allocation) string {
			return strings.ReplaceAll(block.origin.Labels.Get("module"), ".", "")
		}))
		a.wantHolders("the profile by holder", pathsOf(byHolder), at, at == "end" || at == "oom")
	}
	a.wantHolders("the profile holders", pathsOf(a.profile(vramprof.ProfileOptions{Name: "holders"})), "oom", true)

	type row struct {
		Path  string
		Bytes int64
	}
	var document struct {
		Holders map[string]struct{ Paths []row }
		Layers  map[string][]row
	}
	a.readJSON(&document)
	for _, at := range []string{"end", "peak", "oom"} {
		held, inLayers := amounts{}, amounts{}
		for _, h := range document.Holders[at].Paths {
			held.add(h.Path, h.Bytes)
		}
		for _, l := range document.Layers[at] {
			inLayers.add("all", l.Bytes)
		}
		a.want("the JSON's holders at "+at, held, pathsOf(a.profile(vramprof.ProfileOptions{At: at, By: "holder"})))
		a.want("the JSON's layers at "+at, inLayers, a.blocksBy(at, func(allocation) string { return "all" }))
	}
}

func (a *asker) readJSON(document any) {
	var text bytes.Buffer
	check(a.T, jsonreport.Write(&text, a.report()))
	check(a.T, json.Unmarshal(text.Bytes(), document))
}

// askCategories checks that they are exact at a census, and that the outputs agree at every moment.
func (a *asker) askCategories(inBrowser bool) {
	categoriesAt := func(at string) amounts {
		return sumOf(a.profile(vramprof.ProfileOptions{At: at}), func(s *pprof.Sample) string { return s.Label["category"][0] })
	}
	for _, at := range []string{"end", "oom"} {
		a.want("the categories at "+at, categoriesAt(at), a.blocksBy(at, func(block allocation) string { return cmp.Or(block.Category, "other") }))
	}
	var document struct {
		Devices  []struct{ End, Peak struct{ Categories amounts } }
		Findings []struct {
			Evidence struct{ Split struct{ Categories amounts } }
		}
	}
	a.readJSON(&document)
	var end, peak state
	for rank, d := range document.Devices {
		end[rank], peak[rank] = d.End.Categories, d.Peak.Categories
	}
	a.want("the JSON's categories", []amounts{end.total(), peak.total(), document.Findings[0].Evidence.Split.Categories},
		[]amounts{categoriesAt("end"), categoriesAt("peak"), categoriesAt("oom")})

	column := amounts(page.Timeline(a.report())[time.Duration(a.from)*time.Second])
	maps.DeleteFunc(column, func(_ string, bytes int64) bool { return bytes == 0 })
	a.want("the categories of the page's timeline", column, categoriesAt(fmt.Sprint(a.from, "s")))
	if !inBrowser {
		return
	}
	tab := page.OpenTab(a.T, a.report())
	for button, want := range map[string]state{"end": end, "peak": peak} {
		tab.Choose(button)
		for rank := range ranks {
			bar := amounts(tab.Bar(rank))
			maps.DeleteFunc(bar, func(name string, _ int64) bool {
				return name == "cached" || name == "context and driver" || name == "free"
			})
			a.want("the categories of the page's bar at the "+button, bar, want[rank])
		}
	}
}
