package page

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// firefoxTab is a driver that uses WebDriver BiDi.
type firefoxTab struct {
	ctx context.Context
	id  string
}

// firefoxWatchers has the watcher of each open tab, by the tab's ID.
var firefoxWatchers sync.Map

func newFirefoxTab(t testing.TB, w watcher) firefoxTab {
	t.Helper()
	path := testenv.Tool(t, "firefox-esr")
	firefox.once.Do(func() { firefox.err = startFirefox(path) })
	must(t, firefox.err)
	ctx, cancel := context.WithTimeout(context.Background(), tabTimeout)
	t.Cleanup(cancel)

	// Each tab gets a window, because a tab that is behind another draws no frames.
	var created struct{ Context string }
	must(t, firefox.session.call(ctx, "browsingContext.create", fields{"type": "window"}, &created))
	f := firefoxTab{ctx, created.Context}
	firefoxWatchers.Store(f.id, w)
	t.Cleanup(func() {
		firefoxWatchers.Delete(f.id)
		_ = f.call("browsingContext.close", fields{})
	})
	must(t, firefox.session.call(ctx, "session.subscribe", fields{"contexts": []string{f.id}, "events": []string{
		"network.beforeRequestSent", "browsingContext.navigationStarted", "log.entryAdded",
	}}, nil))
	return f
}

func routeFirefoxEvent(m bidiMessage) {
	var e struct {
		Context, Type, Text, URL string
		Source                   struct{ Context string }
		Request                  struct{ URL string }
	}
	if err := json.Unmarshal(m.Params, &e); err != nil {
		panic(fmt.Sprintf("cannot decode %s: %v", m.Method, err))
	}
	found, ok := firefoxWatchers.Load(cmp.Or(e.Context, e.Source.Context))
	if !ok {
		return
	}
	switch w := found.(watcher); {
	case m.Method == "network.beforeRequestSent":
		w.requested(e.Request.URL)
	case m.Method == "browsingContext.navigationStarted" && strings.HasPrefix(e.URL, "file:"):
		// Firefox has no network events for files, so only Chromium notices a page that loads another file.
		w.requested(e.URL)
	case m.Method == "log.entryAdded" && e.Type == "javascript":
		// A request that the page's security policy blocks also arrives as such an error.
		w.threw(e.Text)
	}
}

func (f firefoxTab) call(method string, params fields) error {
	params["context"] = f.id
	return firefox.session.call(f.ctx, method, params, nil)
}

func (f firefoxTab) navigate(address string) error {
	return f.call("browsingContext.navigate", fields{"url": address, "wait": "complete"})
}

func (f firefoxTab) resize(width, height int) error {
	return f.call("browsingContext.setViewport", fields{"viewport": fields{"width": width, "height": height}})
}

func (f firefoxTab) evaluate(script string) ([]byte, error) {
	value, err := f.run("script.evaluate", fields{
		"expression": script, "resultOwnership": "root", "serializationOptions": fields{"maxObjectDepth": 0},
	})
	if err != nil || value.Handle == "" {
		return value.Value, err
	}
	// BiDi has its own encoding for objects, so the page is asked for plain JSON.
	value, err = f.run("script.callFunction", fields{
		"functionDeclaration": "v => JSON.stringify(v) ?? 'null'", "arguments": []fields{{"handle": value.Handle}},
	})
	if err != nil {
		return nil, err
	}
	var text string
	err = json.Unmarshal(value.Value, &text)
	return []byte(text), err
}

// remoteValue has the handle of an object, or the value of anything else.
type remoteValue struct {
	Handle string
	Value  json.RawMessage
}

func (f firefoxTab) run(method string, params fields) (remoteValue, error) {
	params["target"], params["awaitPromise"] = fields{"context": f.id}, true
	var reply struct {
		Result           remoteValue
		ExceptionDetails *struct{ Text string }
	}
	err := firefox.session.call(f.ctx, method, params, &reply)
	if reply.ExceptionDetails != nil {
		err = errors.New(reply.ExceptionDetails.Text)
	}
	return reply.Result, err
}

// perform sends the actions of one device: "pointer", "wheel" or "key".
func (f firefoxTab) perform(device string, actions ...fields) error {
	return f.call("input.performActions", fields{"actions": []fields{{"type": device, "id": device, "actions": actions}}})
}

// release lets go of all keys and buttons. It also keeps Firefox from taking two clicks for a double click.
func (f firefoxTab) release() error { return f.call("input.releaseActions", fields{}) }

var buttonDown, buttonUp = fields{"type": "pointerDown", "button": 0}, fields{"type": "pointerUp", "button": 0}

func pointerTo(x, y float64) fields { return fields{"type": "pointerMove", "x": x, "y": y} }

func (f firefoxTab) hover(x, y float64) error { return f.perform("pointer", pointerTo(x, y)) }

func (f firefoxTab) click(x, y float64) error {
	return errors.Join(f.perform("pointer", pointerTo(x, y), buttonDown, buttonUp), f.release())
}

func (f firefoxTab) drag(fromX, toX, y float64) error {
	third := (toX - fromX) / 3
	return errors.Join(f.perform("pointer", pointerTo(fromX, y), buttonDown,
		pointerTo(fromX+third, y), pointerTo(toX-third, y), pointerTo(toX, y), buttonUp), f.release())
}

func (f firefoxTab) wheel(x, y, deltaX, deltaY float64, control bool) error {
	if control {
		if err := f.perform("key", holding(chromedp.ModifierCtrl)...); err != nil {
			return err
		}
	}
	// The protocol takes only whole pixels here.
	return errors.Join(f.perform("wheel", fields{
		"type": "scroll", "x": math.Round(x), "y": math.Round(y), "deltaX": math.Round(deltaX), "deltaY": math.Round(deltaY),
	}), f.release())
}

// WebDriver has its own codes for the keys that type no character.
var (
	webDriverKeys = map[string]string{
		kb.Backspace: "\ue003", kb.Tab: "\ue004", kb.Enter: "\ue006", "\n": "\ue006", kb.Escape: "\ue00c",
		kb.PageUp: "\ue00e", kb.PageDown: "\ue00f", kb.End: "\ue010", kb.Home: "\ue011",
		kb.ArrowLeft: "\ue012", kb.ArrowUp: "\ue013", kb.ArrowRight: "\ue014", kb.ArrowDown: "\ue015", kb.Delete: "\ue017",
	}
	webDriverModifiers = map[chromedp.Modifier]string{
		chromedp.ModifierShift: "\ue008", chromedp.ModifierCtrl: "\ue009", chromedp.ModifierAlt: "\ue00a", chromedp.ModifierMeta: "\ue03d",
	}
)

// holding returns the actions that press modifier keys and leave them down.
func holding(held chromedp.Modifier) (actions []fields) {
	for modifier, code := range webDriverModifiers {
		if held&modifier != 0 {
			actions = append(actions, fields{"type": "keyDown", "value": code})
		}
	}
	return actions
}

func (f firefoxTab) keys(keys string, held chromedp.Modifier) error {
	actions := holding(held)
	for _, r := range keys {
		code, ok := webDriverKeys[string(r)]
		if !ok {
			if key := kb.Keys[r]; key != nil && !key.Print || unicode.IsControl(r) {
				return fmt.Errorf("add the key %+q to webDriverKeys", r)
			}
			code = string(r)
		}
		actions = append(actions, fields{"type": "keyDown", "value": code}, fields{"type": "keyUp", "value": code})
	}
	return errors.Join(f.perform("key", actions...), f.release())
}
