package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// service is how well vramprof kept up beside some clients of `/`. Times are in seconds.
type service struct {
	metrics float64 // the median time of a scrape
	age     float64 // the greatest of run.vram
	pages   int
}

func fetch(url string) {
	response := must(http.Get(url))
	defer response.Body.Close()
	must(io.Copy(io.Discard, response.Body))
	if response.StatusCode != http.StatusOK {
		log.Fatalf("bench: %s gave %s", url, response.Status)
	}
}

func withClients(url string, clients int) (s service) {
	end := time.Now().Add(10 * time.Second)
	var all sync.WaitGroup
	pages := make([]int, clients)
	for i := range pages {
		all.Go(func() {
			for ; time.Now().Before(end); pages[i]++ {
				fetch(url)
			}
		})
	}
	all.Go(func() {
		for ; time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
			s.age = max(s.age, time.Since(must(os.Stat(filepath.Join(scratch, "out", "run.vram"))).ModTime()).Seconds())
		}
	})
	var scrapes []float64
	for ; time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		began := time.Now()
		fetch(url + "metrics")
		scrapes = append(scrapes, time.Since(began).Seconds())
	}
	all.Wait()
	for _, n := range pages {
		s.pages += n
	}
	s.metrics = median(scrapes, func(seconds float64) float64 { return seconds })
	return s
}

func clientsOfThePage() {
	heading("30,000 stacks, with no client of the page and with 8, for 10 s each. The targets are 3.0 for /metrics and 1.5 for the age.",
		"Source", "/metrics ms", "With clients", "Ratio", "Age of run.vram, ms", "With clients", "Ratio", "Pages served")
	for _, source := range []string{"shim", "ebpf"} {
		cmd := command(filepath.Join(root, "bin", "vramprof"), "run", "--force", "--lossless", "-o", "out", "--source", source, "--listen", "0", "--",
			"sh", "-ec", `"$0" 0 30000 30000 1; echo ready >&2; cat`, filepath.Join(scratch, "hoard"))
		stdin, stderr := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StderrPipe()))
		check(cmd.Start())
		var url string
		for stderr.Scan() && stderr.Text() != "ready" {
			if _, served, found := strings.Cut(stderr.Text(), "; serving "); found {
				url = served
			}
		}
		fetch(url + "debug/pprof/heap") // all stacks have their names after this
		alone, busy := withClients(url, 0), withClients(url, 8)
		check(stdin.Close())
		for stderr.Scan() {
			continue
		}
		check(cmd.Wait())
		row(millisecond, source, alone.metrics, busy.metrics, ratio(busy.metrics/alone.metrics, 3),
			alone.age, busy.age, ratio(busy.age/alone.age, 1.5), fmt.Sprint(busy.pages))
	}
}
