package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// serveService runs service.c under `run --listen`.
func (j *job) serveService(flags ...string) (server, *service) {
	j.t.Helper()
	j.varies, j.flags = true, append([]string{"--listen", "0"}, flags...)
	p := j.start(program("service"))
	return p.asServer(), p.asService()
}

// during gives a service some orders while a request with seconds is open.
func (s server) during(name string, work func()) *heapProfile {
	s.job.t.Helper()
	// Nothing says when the request has begun, so the work goes on until it ends.
	done := make(chan *heapProfile)
	go func() {
		defer close(done)
		done <- s.fetch(name)
	}()
	for {
		select {
		case p := <-done:
			return p
		default:
			work()
		}
	}
}

func TestListen(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		web, s := j.serveService()
		wantMatches(t, "the address", web.url, `^http://127\.0\.0\.1:`)
		s.order("l")
		heap := web.fetch("heap")
		j.wantEqual("the heap", held(heap.where("state=used")), map[string]int64{"serve": serviceStart, "keep_result": serviceRound})
		j.wantEqual("the views", []string{heap.DefaultSampleType, web.profile("allocs").DefaultSampleType}, []string{"inuse_space", "alloc_space"})
		j.wantEqual("the peak", inUse(web.profile("peak").where("state=used")), serviceStart+serviceRound+8*mib)
		j.wantEqual("the contexts", total(web.profile("objects").where("object=context")).InUseObjects, int64(1))
		j.wantEqual("the pinned memory", len(web.profile("pinned").Sample), 0)
		j.wantEqual("its own heap", inUse(web.profile(fmt.Sprint("heap?pid=", s.ownPID)).where("state=used")), serviceStart+serviceRound)
		j.wantEqual("the metric", web.metric("vramprof_memory_bytes", `state="used"`, fmt.Sprintf(`pid="%d"`, s.ownPID)), serviceStart+serviceRound)
		wantMatches(t, "the index", web.get("/debug/pprof/"), `href="heap"`)
		wantMatches(t, "the page", web.get("/"), `(?i)<!doctype html>`)
		wantMatches(t, "the page's data", pageData(t, web.get("/")), `"finalPage":"/[^"]*/report\.html"`)
		j.wantEqual("the health", web.get("/healthz"), "ok\n")

		delta := web.during("heap?seconds=1", func() { s.order("q") })
		if total(delta.at("use_scratch")).AllocObjects == 0 || len(delta.at("keep_result")) > 0 || delta.DurationNanos < 1e9 {
			t.Errorf("the delta has %v over %d ns", delta.byStack(), delta.DurationNanos)
		}

		s.order("o")
		j.wantEqual("the failures", web.metric("vramprof_allocation_failures_total"), int64(1))
		j.wantEqual("the heap at the failure", inUse(web.profile("oom").at("keep_result")), serviceRound)
		j.await("the report to have the failure", func() bool {
			var d document
			must(t, json.Unmarshal([]byte(web.get("/report.json")), &d))
			return len(d.Findings) > 0 && d.Findings[0].Kind == "oom" && len(d.Incomplete)+len(d.Notes) == 0
		})
		web.wait().wantStatus(0).wantExact()
	})
}

func TestBadRequests(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		web, _ := j.serveService()
		for path, want := range map[string]string{
			"heap?seconds=0": "400 .*from 1 to 3600", "heap?seconds=-1": "400", "heap?seconds=1.5": "400", "heap?seconds=": "400",
			"heap?seconds=99999999999999999999": "400", "heap?seconds=3601": "400", "peak?seconds=1": "400 .*one moment",
			"heap?pid=python": "400 pid", "heap?pid=4000000": "404 .*not traced", "goroutine": "404 .*no such profile",
			"oom": "404 no allocation ran out",
		} {
			status, body := web.ask("/debug/pprof/" + path)
			wantMatches(t, "the answer to "+path, fmt.Sprint(status, " ", body), "^"+want)
		}
		status, _ := web.ask("/metrics", "Host", "elsewhere.example")
		j.wantEqual("the status for another name", status, http.StatusForbidden)

		for flags, says := range map[string]string{
			"--listen " + strings.TrimPrefix(web.url, "http://"): "port is in use",
			"--listen :0":                     "--token-file FILE, or --no-token",
			"--listen 70000":                  "takes a port",
			"--listen 0 --token-file missing": "missing: no such file",
			"--listen 0 --token-file " + j.write("empty", "\n"): "one word",
			"--no-token": "need --listen",
		} {
			stdout, stderr := j.invoke(125, append(strings.Fields("run -o other "+flags), "echo", "started")...)
			wantMatches(t, "the output of "+flags, stdout+stderr, "^vramprof: .*"+says)
		}
	})
}

func TestToken(t *testing.T) {
	onSource(t, shimSource, func(_ *testing.T, j *job) {
		web, _ := j.serveService("--token-file", j.write("token", "sesame\r\n"))
		for header, want := range map[string]int{"": 401, "Bearer ": 401, "Bearer sesam": 401, "sesame": 401, "Bearer sesame": 200} {
			for _, path := range []string{"/", "/metrics", "/report.json", "/debug/pprof/", "/debug/pprof/heap"} {
				status, _ := web.ask(path, "Authorization", header)
				j.wantEqual(path+" with "+header, status, want)
			}
		}
		web.get("/healthz")
		web.url = strings.Replace(web.url, "//", "//anyone:sesame@", 1)
		j.wantEqual("the heap", inUse(web.fetch("heap").where("state=used")), serviceStart)
	})
}

func TestStuckClientsHoldNothingUp(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		web, s := j.serveService()
		var stuck []net.Conn
		for _, request := range []string{"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "GET /debug/pprof/heap?seconds=3600 HTTP/1.0\r\nHost: localhost\r\n\r\n", "GET /met"} {
			for range 12 {
				conn, err := net.Dial("tcp", strings.TrimPrefix(web.url, "http://"))
				must(t, err)
				defer conn.Close()
				_, err = conn.Write([]byte(request))
				must(t, err)
				stuck = append(stuck, conn)
			}
		}
		refusals := make(chan string, len(stuck))
		for _, conn := range stuck[12:24] {
			go func() {
				text, _ := io.ReadAll(conn)
				refusals <- string(text)
			}()
		}
		for range 12 - 8 {
			wantMatches(t, "the refusal", <-refusals, `(?s)503 .*8 requests with seconds`)
		}
		s.order("lll")
		j.wantEqual("the leak", inUse(web.profile("heap").at("keep_result")), 3*serviceRound)
		j.awaitRecorded(serviceStart + 3*serviceRound)

		for _, conn := range stuck[12:24] {
			conn.Close()
		}
		j.await("a client that left to free its place", func() bool {
			status, _ := web.ask("/debug/pprof/heap?seconds=1")
			return status == http.StatusOK
		})
		web.wait().wantStatus(0).wantExact()
	})
}
