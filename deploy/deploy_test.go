// Package deploy_test gives the files here to the programs that read them.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	const unit = "vramprof-agent.service"
	// It looks for the program, which is not installed.
	content := strings.Replace(read(t, unit), "=/usr/local/bin/vramprof ", "="+testenv.Tool(t, "true")+" ", 1)
	output, err := exec.Command(testenv.Tool(t, "systemd-analyze"), "verify", write(t, unit, content)).CombinedOutput()
	// A setting that it does not know draws only a remark.
	if err != nil || strings.Contains(string(output), unit) {
		t.Errorf("%v\n%s", err, output)
	}
}

// without removes a key of a scrape job, with all that is below it.
func without(key, config string) string {
	return regexp.MustCompile(`(?m)^    `+key+`:\n(?:     .*\n)*`).ReplaceAllString(config, "")
}

func checkWithPromtool(t *testing.T, config string) {
	t.Helper()
	check := func(config string) ([]byte, error) {
		// It looks for the token.
		config = strings.ReplaceAll(config, "/etc/vramprof/token", write(t, "token", "sesame"))
		return exec.Command(testenv.Tool(t, "promtool"), "check", "config", write(t, "prometheus.yml", config)).CombinedOutput()
	}
	output, err := check(config)
	if strings.Contains(string(output), "field kubernetes_sd_configs not found") {
		t.Log("this promtool, like Debian's, is built without Kubernetes discovery; checking the rest")
		output, err = check(without("kubernetes_sd_configs", config))
	}
	if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestPrometheusAcceptsItsSettings(t *testing.T) {
	checkWithPromtool(t, read(t, "prometheus.yml"))
}

// Parca reads discovery, relabelling and authorization with Prometheus's code.
func TestPrometheusAcceptsItsPartOfParcasSettings(t *testing.T) {
	config := read(t, "parca.yaml")
	checkWithPromtool(t, without("profiling_config", config[strings.Index(config, "scrape_configs:"):]))
}
