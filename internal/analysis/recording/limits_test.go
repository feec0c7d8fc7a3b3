package recording

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

func TestASmallFileCannotTakeMuchMemory(t *testing.T) {
	pack := func(plain []byte) []byte { return compressor().EncodeAll(plain, nil) }
	encode := func(c chunk) []byte {
		plain, _ := cbor.Marshal(c)
		return pack(plain)
	}
	list := func(element byte, count int) []byte {
		head := binary.BigEndian.AppendUint32([]byte("\xa1\x65ticks\x9a"), uint32(count))
		return pack(append(head, bytes.Repeat([]byte{element}, count)...))
	}
	megabyte := make([]byte, 1<<20)
	var unsized bytes.Buffer
	stream, _ := zstd.NewWriter(&unsized, zstd.WithWindowSize(1<<20))
	for range 300 {
		_, _ = stream.Write(megabyte)
	}
	stream.Close()
	first := encode(chunk{Run: &Run{}, Names: ownNames()})
	wide := chunk{
		Run: &Run{}, Names: ownNames(), Devices: make([]event.Device, 1), Processes: make([]event.Process, 1), Stacks: make([]stack, 1),
		Accounts: make([]account, 20_000), Peaks: make([]peak, 1), State: &state{Devices: make([]deviceState, maxDevices)},
	}

	for name, c := range map[string]struct {
		payloads [][]byte
		want     error
	}{
		"a frame that states a gigabyte": {[][]byte{[]byte("\x28\xb5\x2f\xfd\x80\x50\xff\xff\xff\x3f\x01\x00\x00")}, errExpands},
		"a frame that states no size":    {[][]byte{unsized.Bytes()}, errExpands},
		"many frames":                    {[][]byte{bytes.Repeat(pack(megabyte), 900)}, errExpands},
		"empty structs":                  {[][]byte{list(0xa0, 8<<20)}, errExpands},
		"numbers for structs":            {[][]byte{list(0, 8<<20)}, errExpands},
		"a list with no length":          {[][]byte{pack([]byte("\xa1\x65ticks\x9f\xa0\xff"))}, errExpands},
		"many chunks":                    {append([][]byte{first}, slices.Repeat([][]byte{list(0xa0, 300_000)}, 200)...), errExpands},
		"devices times accounts":         {[][]byte{encode(wide)}, errExpands},
		"a long name":                    {[][]byte{encode(chunk{Run: &Run{}, Names: &names{Spaces: []string{string(megabyte[:maxNameBytes+1])}}})}, errShape},
		"a deep stack":                   {[][]byte{encode(chunk{Run: &Run{}, Names: ownNames(), Stacks: []stack{{Locations: make([]int, maxDepth+1)}}})}, errShape},
	} {
		file := fileHeader()
		for _, payload := range c.payloads {
			file = appendPayload(file, payload)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Read(bytes.NewReader(file))
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.want.Error()) {
			t.Errorf("%s: got %v", name, err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 4*freeBytes {
			t.Errorf("%s: %d bytes took %d of memory", name, len(file), used)
		}
	}
}

func TestWhatPacksVeryWellCanStillBeRead(t *testing.T) {
	c := &chunk{Run: &Run{}, Names: ownNames(), Locations: []location{{File: none, Frames: make([]stacks.Frame, 1)}}}
	c.Stacks = slices.Repeat([]stack{{Locations: make([]int, 512)}}, 10_000)
	file, err := appendChunk(fileHeader(), c)
	if err != nil {
		t.Fatal(err)
	}
	if r, err := Read(bytes.NewReader(file)); err != nil || r.Stacks.Len() != len(c.Stacks) {
		t.Errorf("got %v", err)
	}
}

func TestAForgedCensusIsRefused(t *testing.T) {
	for name, forge := range map[string]func(*chunk){
		"":                          func(*chunk) {},
		"no such process":           func(c *chunk) { c.Censuses[0].Process = 2 },
		"another process's account": func(c *chunk) { c.Censuses[0].Process = 1 },
		"no such account":           func(c *chunk) { c.Censuses[0].Shares[0].Account = -1 },
		"no such holding":           func(c *chunk) { c.Censuses[0].Shares[0].Holding = 1 },
		"no such path":              func(c *chunk) { c.Holdings[0].PathNumber = 1 },
		"negative bytes":            func(c *chunk) { c.Censuses[0].Shares[0].Bytes = -1 },
		"an empty path":             func(c *chunk) { c.Paths[0] = "" },
		"a deep path":               func(c *chunk) { c.Paths[0] = holders.Path(strings.Repeat(string(holders.Path("a").Join("b")), 300)) },
		"a long shape":              func(c *chunk) { c.Holdings[0].Shape = strings.Repeat("1x", 4000) },
		"a drop of no census":       func(c *chunk) { c.DroppedCensuses = []int{0, 0} },
	} {
		c := &chunk{
			Run: &Run{}, Names: ownNames(), Devices: make([]event.Device, 1), Processes: make([]event.Process, 2), Stacks: make([]stack, 1),
			Accounts: make([]account, 1), Paths: []holders.Path{"x"}, Holdings: make([]holding, 1), Censuses: []census{{Shares: make([]share, 1)}},
		}
		forge(c)
		file, _ := appendChunk(fileHeader(), c)
		if _, err := Read(bytes.NewReader(file)); (err == nil) != (name == "") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestAForgedOwnPeakIsRefused(t *testing.T) {
	for name, forge := range map[string]func(*ownPeak){
		"":                          func(*ownPeak) {},
		"no such process":           func(p *ownPeak) { p.Process = 2 },
		"no such device":            func(p *ownPeak) { p.Device = none },
		"another process's account": func(p *ownPeak) { p.Process = 1 },
		"another device's account":  func(p *ownPeak) { p.Device = 1 },
		"no such account":           func(p *ownPeak) { p.Difference[0] = 2 },
		"a table that is cut short": func(p *ownPeak) { p.Difference = p.Difference[:2] },
		"negative bytes":            func(p *ownPeak) { p.Bytes = -1 },
		"a negative time":           func(p *ownPeak) { p.Time = -1 },
	} {
		c := &chunk{
			Run: &Run{}, Names: ownNames(), Devices: make([]event.Device, 2), Processes: make([]event.Process, 2), Stacks: make([]stack, 1),
			Accounts: make([]account, 1), OwnPeaks: []ownPeak{{Bytes: 1, moment: moment{Difference: []byte{0, 2, 2}}}},
		}
		forge(&c.OwnPeaks[0])
		file, _ := appendChunk(fileHeader(), c)
		if _, err := Read(bytes.NewReader(file)); (err == nil) != (name == "") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
