package main

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/vramprof/vramprof/internal/base/token"
	"github.com/vramprof/vramprof/internal/output/serve"
)

// listenFlags are the same for run, attach and agent.
type listenFlags struct {
	serve.Options
	tokenFile string
}

func (l *listenFlags) define(flags *pflag.FlagSet, address string) {
	flags.StringVar(&l.Address, "listen", address, "serve profiles, the report and metrics at `ADDR`; a port alone listens on localhost only")
	flags.StringVar(&l.tokenFile, "token-file", "", "require clients to send the bearer token in `FILE`")
	flags.BoolVar(&l.Open, "no-token", false, "let other machines connect without a token")
}

func (l *listenFlags) options() (_ serve.Options, err error) {
	switch {
	case l.tokenFile != "" && l.Open:
		err = errors.New("use either --token-file or --no-token")
	case l.Address == "" && (l.tokenFile != "" || l.Open):
		err = errors.New("--token-file and --no-token need --listen")
	case l.tokenFile != "":
		l.Token, err = token.Read(l.tokenFile)
	}
	return l.Options, err
}
