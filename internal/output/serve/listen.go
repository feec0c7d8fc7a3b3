// Package serve offers a run in progress over HTTP: profiles as Go's
// net/http/pprof does, the report, and metrics.
package serve

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/vramprof/vramprof/internal/base/descriptors"
)

// Options say where to listen, and which clients are allowed.
type Options struct {
	Address string
	Token   string
	// Open allows every client that can reach the address.
	Open bool
}

const (
	maxConnections = 256
	readTimeout    = 10 * time.Second
	// writeTimeout starts once an answer is ready.
	writeTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute
)

// Server answers requests from Start until Close.
type Server struct {
	listener net.Listener
	options  Options
	http     http.Server
}

// Listen takes the address, so that a mistake shows before any work begins.
func Listen(o Options) (*Server, error) {
	given := o.Address
	if _, err := strconv.Atoi(given); err == nil {
		given = "127.0.0.1:" + given
	}
	address, err := net.ResolveTCPAddr("tcp", given)
	if err != nil {
		return nil, fmt.Errorf("--listen takes a port, such as 6262, or HOST:PORT: %w", err)
	}
	if !address.IP.IsLoopback() && o.Token == "" && !o.Open {
		return nil, fmt.Errorf("--listen %s can be reached from other machines, and profiles show file and function names; "+
			"add --token-file FILE, or --no-token to allow everyone, or give only the port to listen on localhost", o.Address)
	}
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %v: the port is in use; choose another, or 0 for any free one", address)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen on %v: %w", address, errors.Unwrap(err))
	}
	return &Server{listener: netutil.LimitListener(listener, descriptors.Share(maxConnections)), options: o}, nil
}

// URL returns the address of the report.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Start serves requests in the background. finalPage is where the report will be after the run, or empty if there will be none.
func (s *Server) Start(b Backend, finalPage string) {
	s.http.Handler = newHandler(b, s.options, finalPage)
	s.http.ReadTimeout, s.http.WriteTimeout, s.http.IdleTimeout = readTimeout, writeTimeout, idleTimeout
	s.http.MaxHeaderBytes = 16 << 10
	// Standard error may be the traced program's terminal.
	s.http.ErrorLog = log.New(io.Discard, "", 0)
	go s.http.Serve(s.listener) //nolint:errcheck // it ends only at Close
}

// Close drops the clients. The server may be nil.
func (s *Server) Close() {
	if s != nil {
		s.http.Close()
		s.listener.Close()
	}
}
