package top

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/base/token"
)

const (
	profileTimeout = 15 * time.Second
	// The report only adds the devices' names, and is expensive.
	reportTimeout = 5 * time.Second
	minReportWait = 2 * time.Second
	maxReportWait = 5 * time.Minute
	maxAnswer     = 256 << 20
	maxErrorBytes = 200
)

var errBusy = errors.New("the server is busy")

// server is a vramprof that was started with --listen.
type server struct {
	base   url.URL
	query  string
	token  string
	client http.Client

	models     map[device]deviceModel
	reportedAt time.Time
	reportWait time.Duration
}

func newServer(address, tokenFile string) (*server, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's address; write it as 6262, host:6262 or http://host:6262", address)
	}
	s := &server{base: url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}, models: map[device]deviceModel{}}
	// The address that was given to pprof works too, and so does one with a proxy's prefix.
	prefix, _, _ := strings.Cut(u.Path, "/debug/pprof")
	s.base.Path = strings.TrimSuffix(prefix, "/")
	if pids := u.Query()["pid"]; pids != nil {
		s.query = "?" + url.Values{"pid": pids}.Encode()
	}
	// vramprof redirects none of what we ask for, and the token is for it alone.
	s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if tokenFile != "" {
		s.token, err = token.Read(tokenFile)
	}
	return s, err
}

func (s *server) String() string { return s.base.Redacted() + s.query }

func (s *server) read(ctx context.Context) ([]*reading, error) {
	var p *pprof.Profile
	err := s.get(ctx, "/debug/pprof/heap"+cmp.Or(s.query, "?")+"&languages", profileTimeout, func(body io.Reader) (err error) {
		p, err = parseProfile(body)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s, err)
	}
	view, warnings := query.FromProfile(p)
	r := newReading(view, warnings, time.Now())
	r.state, r.profile = "live", func() *pprof.Profile { return p }
	s.learnModels(ctx, r)
	r.models = s.models
	return []*reading{r}, nil
}

func (s *server) get(ctx context.Context, path string, timeout time.Duration, decode func(io.Reader) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base.String()+path, nil)
	if err != nil {
		return err
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := s.client.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errors.New("nothing listens there; start run, attach or agent with --listen")
	}
	if err != nil {
		// The wrapper repeats the address, and the cause may quote the answer.
		return errors.New(text.Printable(errors.Unwrap(err).Error()))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return s.refusal(response)
	}
	return decode(response.Body)
}

func (s *server) refusal(response *http.Response) error {
	switch code := response.StatusCode; {
	case code == http.StatusServiceUnavailable:
		return errBusy
	case code == http.StatusUnauthorized && s.token == "":
		return errors.New("the server needs a token; give it with --token-file")
	case code == http.StatusUnauthorized:
		return errors.New("the server refused the token")
	case code == http.StatusNotFound && s.query == "" && strings.HasSuffix(response.Request.URL.Path, holdersRoute):
		return errors.New("the server is an older vramprof, which does not read them")
	case code == http.StatusNotFound && s.query == "":
		return errors.New("it has no /debug/pprof/heap, so it is not a vramprof server")
	default:
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		line, _, _ := strings.Cut(strings.TrimSpace(string(body)), "\n")
		return errors.New(text.Printable(strings.TrimSuffix("it answered "+response.Status+": "+line, ": ")))
	}
}

func parseProfile(body io.Reader) (*pprof.Profile, error) {
	errNotVramprof := errors.New("its answer is not a profile of GPU memory, so it is not a vramprof server")
	unzipped, err := gzip.NewReader(body)
	if err != nil {
		return nil, errNotVramprof
	}
	data, err := io.ReadAll(io.LimitReader(unzipped, maxAnswer+1))
	if err != nil {
		return nil, fmt.Errorf("its answer was incomplete: %w", err)
	}
	if len(data) > maxAnswer {
		return nil, fmt.Errorf("its profile is larger than %s; choose one process with ?pid=", quantity.Bytes(maxAnswer))
	}
	p, err := pprof.ParseUncompressed(data)
	if err != nil || p.CheckValid() != nil || !isDeviceHeap(p) {
		return nil, errNotVramprof
	}
	return p, nil
}

// isDeviceHeap tells our profiles from those that any Go server has at that path.
func isDeviceHeap(p *pprof.Profile) bool {
	const inUseBytes = 3
	return len(p.SampleType) > inUseBytes && p.SampleType[inUseBytes].Type == "inuse_space" && p.Period == 1 &&
		!slices.ContainsFunc(p.Sample, func(s *pprof.Sample) bool { return s.Label["device"] == nil })
}

// learnModels asks for the report, at growing intervals, while a device has no
// model. The report is behind the profile, so it lacks a device at first.
func (s *server) learnModels(ctx context.Context, r *reading) {
	isMissing := false
	for h := range r.held {
		_, known := s.models[h.device]
		isMissing = isMissing || !known
	}
	if !isMissing || time.Since(s.reportedAt) < s.reportWait {
		return
	}
	s.reportedAt, s.reportWait = time.Now(), min(max(2*s.reportWait, minReportWait), maxReportWait)
	var report struct {
		Devices []struct {
			Host, Device, Name string
			UUID               string `json:"gpu_uuid"`
			MIGUUID            string `json:"mig_uuid"`
			End                struct{ Capacity, Reserved int64 }
		}
	}
	if s.get(ctx, "/report.json", reportTimeout, func(body io.Reader) error {
		return json.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(&report)
	}) != nil {
		return
	}
	s.models = maps.Clone(s.models) // earlier readings share the old one
	for _, d := range report.Devices {
		s.models[device{d.Host, d.Device, d.UUID, d.MIGUUID}] = deviceModel{d.Name, d.End.Capacity, d.End.Reserved}
	}
}
