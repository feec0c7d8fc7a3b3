package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
)

// lane makes one answer at a time, so that more clients do not cause more load.
// Clients that wait for the same answer share it. A client never shares an answer that
// is already being made, because that could miss a call from before its request.
type lane struct {
	turn chan struct{} // is full while an answer is being made

	mu      sync.Mutex
	waiting map[any]*batch
}

func newLane() *lane { return &lane{turn: make(chan struct{}, 1), waiting: map[any]*batch{}} }

type batch struct {
	clients int
	cancel  context.CancelFunc
	done    chan struct{}
	body    bytes.Buffer
	err     error
}

// share returns what write makes for a key. The bytes must not be changed.
func (l *lane) share(ctx context.Context, key any, write func(context.Context, io.Writer) error) ([]byte, error) {
	b := l.join(key, write)
	defer l.leave(key, b)
	select {
	case <-b.done:
		return b.body.Bytes(), b.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (l *lane) join(key any, write func(context.Context, io.Writer) error) *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting[key] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		l.waiting[key] = &batch{cancel: cancel, done: make(chan struct{})}
		go l.serve(ctx, key, l.waiting[key], write)
	}
	l.waiting[key].clients++
	return l.waiting[key]
}

func (l *lane) leave(key any, b *batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if b.clients--; b.clients == 0 {
		b.cancel()
		l.close(key, b)
	}
}

// close lets no more clients join. It needs the lock.
func (l *lane) close(key any, b *batch) {
	if l.waiting[key] == b {
		delete(l.waiting, key)
	}
}

func (l *lane) serve(ctx context.Context, key any, b *batch, write func(context.Context, io.Writer) error) {
	defer close(b.done)
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return
	}
	l.mu.Lock()
	l.close(key, b)
	l.mu.Unlock()
	// As in a handler of net/http, a panic ends only the request.
	defer func() {
		if failure := recover(); failure != nil {
			b.err = fmt.Errorf("vramprof failed to make this answer: %v", failure)
		}
	}()
	b.err = write(ctx, &b.body)
}
