package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vramprof/vramprof/internal/app/session"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/target/container"
)

type agentOptions struct {
	listen           listenFlags
	cgroup, match    string
	tensors, holders bool
}

func agentCommand() *cobra.Command {
	var o agentOptions
	cmd := &cobra.Command{
		Use:     "agent [flags]",
		Short:   "Profile every CUDA process on the machine, and serve the profiles over HTTP",
		Example: "  sudo vramprof agent\n  go tool pprof -top localhost:6262/debug/pprof/heap",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return o.run() },
	}
	flags := cmd.Flags()
	o.listen.define(flags, "6262")
	flags.StringVar(&o.cgroup, "cgroup", "", "profile only processes in the cgroup `PATH` or below it")
	flags.StringVar(&o.match, "match", "", "profile only processes whose command line matches `REGEXP`")
	flags.BoolVar(&o.tensors, "tensors", false, "also track tensors inside the frameworks' allocators; this costs microseconds per tensor")
	flags.BoolVar(&o.holders, "holders", false, "also read Python heaps, to name the variables that hold the tensors")
	return cmd
}

func (o *agentOptions) run() (err error) {
	options := session.Options{Source: session.EBPF, Command: []string{"vramprof", "agent"}}
	options.ArenasOnly, options.Holders = !o.tensors, o.holders
	if options.Listen, err = o.listen.options(); err != nil {
		return err
	}
	if options.Listen.Address == "" {
		return errors.New("the agent writes no files, so it needs an address for --listen")
	}
	if options.Scope, err = o.scope(); err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	agent, err := session.OpenAgent(options)
	if err != nil {
		return needsEBPF("the agent", err)
	}
	describe(agent.Describe(), false)
	return agent.Run(ctx)
}

func (o *agentOptions) scope() (func(uint32) bool, error) {
	pattern, err := regexp.Compile(o.match)
	if err != nil {
		return nil, fmt.Errorf("--match: %w", err)
	}
	var group container.Group
	if o.cgroup != "" {
		if group, err = container.FindGroup(o.cgroup); err != nil {
			return nil, fmt.Errorf("--cgroup: %w", err)
		}
	}
	return func(pid uint32) bool {
		return (group == "" || group.Has(pid)) && (o.match == "" || pattern.MatchString(strings.Join(source.CommandLine(pid), " ")))
	}, nil
}
