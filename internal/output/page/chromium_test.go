package page

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// All tests share one Chromium, which is slow to start.
var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func startChromium(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(startTimeout),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	chromium.ctx, chromium.stop, chromium.err = ctx, func() { stop(); stopAllocator() }, chromedp.Do(ctx)
}

func stopChromium() {
	if chromium.stop != nil {
		chromium.stop()
	}
}

// chromiumTab is a driver that uses the DevTools protocol.
type chromiumTab struct{ ctx context.Context }

func newChromiumTab(t testing.TB, w watcher) chromiumTab {
	t.Helper()
	path := testenv.Tool(t, "chromium")
	chromium.once.Do(func() { startChromium(path) })
	must(t, chromium.err)
	ctx, closeTab := chromedp.NewContext(chromium.ctx, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			w.requested(e.Request.URL)
		case *runtime.EventExceptionThrown:
			w.threw((&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
		}
	}))
	ctx, cancel := context.WithTimeout(ctx, tabTimeout)
	t.Cleanup(func() { closeTab(); cancel() })
	return chromiumTab{ctx}
}

func (c chromiumTab) navigate(address string) error {
	return chromedp.Do(c.ctx, chromedp.Navigate(address))
}

func (c chromiumTab) resize(width, height int) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromiumTab) evaluate(script string) ([]byte, error) {
	result, err := chromedp.Run(c.ctx, chromedp.Evaluate[*runtime.RemoteObject](script, chromedp.EvalAwaitPromise, chromedp.EvalAsValue))
	if err != nil {
		return nil, err
	}
	return result.Value, nil
}

func (c chromiumTab) hover(x, y float64) error {
	return chromedp.Do(c.ctx, chromedp.MouseEvent(chromedp.MouseMoved, x, y))
}

func (c chromiumTab) click(x, y float64) error {
	return chromedp.Do(c.ctx, chromedp.MouseEvent(chromedp.MouseMoved, x, y), chromedp.MouseClickXY(x, y))
}

func (c chromiumTab) drag(fromX, toX, y float64) error {
	return chromedp.Do(c.ctx, chromedp.DragAndDropXY(fromX, y, toX, y, 3))
}

func (c chromiumTab) wheel(x, y, deltaX, deltaY float64, control bool) error {
	params := fields{"type": chromedp.MouseWheel, "x": x, "y": y, "deltaX": deltaX, "deltaY": deltaY}
	if control {
		params["modifiers"] = int64(chromedp.ModifierCtrl)
	}
	// chromedp.MouseEvent leaves out a delta of zero, but Chromium requires both.
	return chromedp.Do(c.ctx, chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		_, err := cdp.Call(ctx, t, cdp.Command[fields, cdp.Empty]{Method: input.DispatchMouseEvent.Method}, params)
		return err
	}))
}

func (c chromiumTab) keys(keys string, held chromedp.Modifier) error {
	return chromedp.Do(c.ctx, chromedp.KeyEvent(keys, chromedp.KeyModifiers(held)))
}
