package jsonreport

import (
	"io"

	"github.com/vramprof/vramprof/internal/analysis/fit"
)

type fitJSON struct {
	SchemaVersion int `json:"schema_version"`
	LargestBatch  struct {
		Low  int64 `json:"low"`
		High int64 `json:"high"`
	} `json:"largest_batch"`
	Fixed       int64       `json:"fixed_bytes"`
	PerSample   int64       `json:"bytes_per_sample"`
	Stack       []frameJSON `json:"stack"`
	Least       int64       `json:"least_bytes"`
	Device      string      `json:"device"`
	Rank        string      `json:"rank,omitempty"`
	Card        fit.Card    `json:"card"`
	Assumptions []string    `json:"assumptions"`
}

// WriteFit writes the largest batch that fits, and the figures behind it.
func WriteFit(w io.Writer, p *fit.Prediction) error {
	d := fitJSON{
		SchemaVersion: schemaVersion, Fixed: p.Fixed, PerSample: p.PerSample, Stack: framesOf(p.Where), Least: p.Least,
		Device: p.Device.Label(), Rank: p.Process.Rank, Card: p.Card, Assumptions: p.Assumptions,
	}
	d.LargestBatch.Low, d.LargestBatch.High = p.Low, p.High
	return encode(w, d)
}
