package page

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/net/websocket"
)

// bidiOrigin is the Origin header of the connection, which the browser must be told to accept.
const bidiOrigin = "http://127.0.0.1"

// bidi is a client for WebDriver BiDi, the protocol that Firefox has in place of Chromium's DevTools protocol.
type bidi struct {
	socket  *websocket.Conn
	lastID  atomic.Int64
	waiting sync.Map        // It has a channel for the reply to each command, by ID.
	alive   context.Context // It ends with the connection, and gives the cause.
}

// fields is a JSON object.
type fields = map[string]any

// bidiMessage is a reply if it has an ID, and an event if it has a method.
type bidiMessage struct {
	ID                     int64
	Method, Error, Message string
	Params, Result         json.RawMessage
}

func dialBidi(address string, onEvent func(bidiMessage)) (*bidi, error) {
	socket, err := websocket.Dial(address, "", bidiOrigin)
	if err != nil {
		return nil, err
	}
	alive, end := context.WithCancelCause(context.Background())
	b := &bidi{socket: socket, alive: alive}
	go func() {
		defer socket.Close()
		for {
			var m bidiMessage
			if err := websocket.JSON.Receive(socket, &m); err != nil {
				end(err)
				return
			}
			if m.Method != "" {
				onEvent(m)
			} else if reply, ok := b.waiting.Load(m.ID); ok {
				reply.(chan bidiMessage) <- m
			}
		}
	}()
	return b, nil
}

// call sends a command, and decodes its result unless result is nil.
func (b *bidi) call(ctx context.Context, method string, params fields, result any) error {
	id, reply := b.lastID.Add(1), make(chan bidiMessage, 1)
	b.waiting.Store(id, reply)
	defer b.waiting.Delete(id)
	if err := websocket.JSON.Send(b.socket, fields{"id": id, "method": method, "params": params}); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", method, ctx.Err())
	case <-b.alive.Done():
		return fmt.Errorf("%s: the connection to the browser ended: %w", method, context.Cause(b.alive))
	case m := <-reply:
		if m.Error != "" {
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(m.Result, result)
	}
}
