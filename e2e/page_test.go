package e2e

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"regexp"
	"strings"
	"testing"
)

// What the page shows is tested in a browser, in internal/output/page.
func TestRunWritesThePageOfItsRecording(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.run(program("leak")).wantStderr(`out/report\.html`)
		written := contents(j.path("out", "report.html"))
		made, _ := j.invoke(0, "report", "--format", "html", "out")
		if !strings.HasPrefix(written, "<!doctype html>") || written != made {
			t.Errorf("run wrote a page of %d bytes, and report another of %d", len(written), len(made))
		}
	})
}

// pageData returns the JSON that a page draws.
func pageData(t *testing.T, page string) string {
	packed := regexp.MustCompile(`<script id="data"[^>]*>([^<]*)`).FindStringSubmatch(page)[1]
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	must(t, err)
	data, err := io.ReadAll(reader)
	must(t, err)
	return string(data)
}
