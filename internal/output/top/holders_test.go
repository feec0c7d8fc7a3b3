package top

import (
	"fmt"
	"net/http"
	"testing"

	tea "charm.land/bubbletea/v2"
)

func TestHoldersOfAServer(t *testing.T) {
	const list = `{"paths": [
		{"path": "history[*]", "bytes": 8388608, "objects": 2, "frees_bytes": 8388608, "dtype": "float32", "shape": "4", "view_bytes": 32,
		 "drops": [{"path": "history[*]", "frees_bytes": 8388608}], "pid": 10, "device": "0"},
		{"path": "evil\u001b[2J", "bytes": 1, "pid": 9, "device": "1"}], "notes": ["read earlier"]}`
	for name, c := range map[string]struct {
		status   int
		body     string
		patterns []string
	}{
		"a list": {http.StatusOK, list, []string{
			`8.0 MiB +10 +0  history\[\*\]$`, `2 blocks, float32 4, each a view of a larger storage`, `dropping it frees 8.0 MiB`, `note: read earlier`, `!\x1b\[2J`,
		}},
		"holders are off": {http.StatusConflict, "leave out --no-holders", []string{`no holders: .*leave out --no-holders`}},
		"an older server": {http.StatusNotFound, "", []string{`older vramprof`}},
		"nonsense":        {http.StatusOK, "<html>", []string{`not a list of holders`}},
	} {
		t.Run(name, func(t *testing.T) {
			from, err := open(listen(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}).URL, "")
			if err != nil {
				t.Fatal(err)
			}
			m := watchTwoRanks()
			m.width, m.readHolders = 160, func() holders { return from.readHolders(t.Context()) }
			_, read := m.Update(tea.KeyPressMsg{Code: 'h', Text: "h"})
			want(t, shown(m), `Reading the holders`)
			m.Update(read())
			want(t, m.View().Content, c.patterns...)
			press(m, "esc")
			want(t, shown(m), `weights < main`)
		})
	}
}
