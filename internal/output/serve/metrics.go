package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// migLabel is left out of the series of a whole GPU.
const migLabel = "mig_uuid"

var (
	processLabels = []string{"pid", "process", "rank", "container", "pod", "namespace"}
	deviceLabels  = []string{"device", "gpu_uuid", migLabel}
)

func ofProcess(p *event.Process) []string {
	values := []string{strconv.Itoa(int(p.PID)), p.Name, p.Rank, p.Container, p.Pod, p.Namespace}
	for i := range values {
		values[i] = strings.ToValidUTF8(values[i], "\uFFFD")
	}
	return values
}

func ofDevice(d *event.Device) []string {
	if d == nil {
		return []string{"", "", ""}
	}
	return []string{d.Label(), d.UUID, d.MIGUUID}
}

// registry holds the metrics of one moment.
type registry struct{ *prometheus.Registry }

func (r registry) gauge(name, help string, labels ...[]string) *prometheus.GaugeVec {
	g := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "vramprof", Name: name, Help: help}, slices.Concat(labels...))
	r.MustRegister(g)
	return g
}

func (r registry) counter(name, help string, labels ...[]string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "vramprof", Name: name, Help: help}, slices.Concat(labels...))
	r.MustRegister(c)
	return c
}

func (r registry) add(now *query.Job) {
	memory := r.gauge("memory_bytes", "Device memory that a process holds.", processLabels, deviceLabels, []string{"state"})
	pinned := r.gauge("pinned_bytes", "Page-locked host memory that a process holds.", processLabels)
	objects := r.gauge("objects", "Contexts, modules, graphs and IPC mappings that are alive.", processLabels, deviceLabels, []string{"object"})
	failures := r.counter("allocation_failures_total", "Allocations that failed, even if a retry succeeded.", processLabels, deviceLabels)
	view := now.At(query.End)
	for _, e := range view {
		where := slices.Concat(ofProcess(e.Process), ofDevice(e.Device))
		switch {
		case e.InUse == (snapshot.Amount{}):
			continue
		case e.OnDevice():
			memory.WithLabelValues(append(where, string(e.State()))...).Add(float64(e.InUse.Bytes))
		case e.Space == event.ObjectSpace:
			objects.WithLabelValues(append(where, e.Class.String())...).Add(float64(e.InUse.Objects))
		case e.Space == event.PinnedSpace:
			pinned.WithLabelValues(ofProcess(e.Process)...).Add(float64(e.InUse.Bytes))
			continue
		}
		// A series must be there at 0, or Prometheus misses its first rise.
		memory.WithLabelValues(append(where, "used")...)
		failures.WithLabelValues(where...)
	}
	for _, f := range now.Failures {
		failures.WithLabelValues(slices.Concat(ofProcess(f.Process), ofDevice(f.Device))...).Add(float64(f.Count))
	}

	r.addDevices(now, view)
	r.gauge("processes", "Processes that are being traced.").WithLabelValues().Set(float64(now.Status.Running))
	incomplete := r.gauge("incomplete", "1 if the figures may be wrong. The report says why.").WithLabelValues()
	if len(now.Warnings().Only(warnings.Incomplete)) > 0 {
		incomplete.Set(1)
	}
}

func (r registry) addDevices(now *query.Job, view query.View) {
	capacity := r.gauge("device_capacity_bytes", "All the memory of a device.", deviceLabels)
	reserved := r.gauge("device_reserved_bytes", "Memory that the driver keeps for itself.", deviceLabels)
	others := r.gauge("device_other_processes_bytes", "Memory of the processes that are not traced.", deviceLabels)
	free := r.gauge("device_free_bytes", "Memory that a program could still allocate.", deviceLabels)
	for _, d := range now.Devices {
		set := func(gauge *prometheus.GaugeVec, bytes *int64) {
			if bytes != nil {
				gauge.WithLabelValues(ofDevice(d.Device)...).Set(float64(*bytes))
			}
		}
		split := view.Split(d.Device, nil, d.Occupancy)
		set(capacity, split.Capacity)
		set(reserved, split.Reserved)
		// NVML is read only for devices in use, so the figures of the others are old.
		if split.Free != nil {
			set(others, split.OtherProcesses)
			set(free, split.Free)
		}
	}
}

var metricsFormat = expfmt.NewFormat(expfmt.TypeTextPlain)

func (h *handler) metrics(header http.Header, r *http.Request) ([]byte, error) {
	header.Set("Content-Type", string(metricsFormat))
	return h.totals.share(r.Context(), r.Pattern, h.writeMetrics)
}

func (h *handler) writeMetrics(ctx context.Context, w io.Writer) error {
	now, err := h.backend.Totals(ctx)
	if err != nil {
		return err
	}
	r := registry{prometheus.NewRegistry()}
	r.add(now)
	r.counter("lost_events_total", "Events that were dropped because the ring was full.").WithLabelValues().Add(float64(h.backend.Lost()))
	r.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, err := r.Gather()
	for _, family := range families {
		for _, series := range family.Metric {
			series.Label = slices.DeleteFunc(series.Label, func(l *dto.LabelPair) bool { return l.GetName() == migLabel && l.GetValue() == "" })
		}
		err = errors.Join(err, expfmt.NewEncoder(w, metricsFormat).Encode(family))
	}
	return err
}
