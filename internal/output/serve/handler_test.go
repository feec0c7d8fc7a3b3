package serve

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
)

// idle is a Backend with nothing to show.
type idle struct{ Backend }

func (idle) Now(context.Context) (*query.Job, error) {
	return query.Merge(recording.NewWriter(recording.Run{}).Freeze()()), nil
}

func TestTheTimeLimitIsOnlyForSendingARequest(t *testing.T) {
	server := httptest.NewUnstartedServer(newHandler(idle{}, Options{}, ""))
	server.Config.ReadTimeout = 500 * time.Millisecond
	server.Start()
	defer server.Close()

	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.WriteString(conn, "GET /debug/pprof/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("a client that never sends its body is not dropped: %v", err)
	}

	response, err := http.Get(server.URL + "/debug/pprof/heap?seconds=1")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("a delta that outlasts the limit gives %s", response.Status)
	}
}
