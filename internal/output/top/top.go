// Package top is the live terminal view of a server or a recording.
//
// It styles text with x/ansi and not with lipgloss. Importing that examines the
// terminal at start-up, and inside tmux runs `tmux info`, which every other
// command would then do too, also as root.
package top

import (
	"context"
	"errors"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/term"
)

// Run shows a recording or a server until the user quits. Without a terminal,
// it prints the tables once. tokenFile may be empty.
func Run(ctx context.Context, target, tokenFile string, in, out *os.File) error {
	from, err := open(target, tokenFile)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	readings, err := readFirst(ctx, from)
	if err != nil {
		return err
	}
	m := newModel(from.String(), readings)
	m.readHolders = func() holders { return from.readHolders(ctx) }
	if !term.IsTerminal(in.Fd()) || !term.IsTerminal(out.Fd()) || os.Getenv("TERM") == "dumb" {
		m.holders, m.width = m.readHolders(), plainWidth
		_, err := out.WriteString(m.plain())
		return err
	}
	program := tea.NewProgram(m, tea.WithInput(in), tea.WithOutput(out), tea.WithFPS(framesPerSecond))
	go follow(ctx, from, program.Send)
	if _, err := program.Run(); !errors.Is(err, tea.ErrInterrupted) {
		return err
	}
	return nil
}

const (
	framesPerSecond = 20
	interval        = time.Second
	// restRatio limits reading to a fifth of the time, which matters for a large
	// recording or a busy server.
	restRatio = 4
	// busyRetries is how often a busy server is asked again before there is
	// anything to show.
	busyRetries = 5
)

func readFirst(ctx context.Context, from source) ([]*reading, error) {
	for retries := 0; ; retries++ {
		readings, err := from.read(ctx)
		if !errors.Is(err, errBusy) || retries == busyRetries || !sleep(ctx, interval/2) {
			return readings, err
		}
	}
}

// update is the outcome of one read.
type update struct {
	readings []*reading
	err      error
}

func follow(ctx context.Context, from source, send func(tea.Msg)) {
	for rest := interval; sleep(ctx, rest); {
		start := time.Now()
		readings, err := from.read(ctx)
		if rest = interval; err == nil {
			rest = max(interval, restRatio*time.Since(start))
		}
		send(update{readings, err})
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
