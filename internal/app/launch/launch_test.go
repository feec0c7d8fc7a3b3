package launch

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestStopsThatHaveYetToHappen(t *testing.T) {
	for name, c := range map[string]struct {
		signals []os.Signal
		want    int
	}{
		"once":                  {[]os.Signal{unix.SIGTSTP}, 1},
		"a key that repeats":    {[]os.Signal{unix.SIGTSTP, unix.SIGTSTP, unix.SIGTSTP}, 1},
		"continued at once":     {[]os.Signal{unix.SIGTSTP, unix.SIGCONT}, 0},
		"and then stopped anew": {[]os.Signal{unix.SIGTSTP, unix.SIGCONT, unix.SIGTSTP}, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			signals, stops := make(chan os.Signal), 0
			go followStops(signals, func() { stops++ })
			for _, number := range c.signals {
				signals <- number
			}
			time.Sleep(time.Hour)
			close(signals)
			synctest.Wait()
			if stops != c.want {
				t.Errorf("%s: stopped %d times, want %d", name, stops, c.want)
			}
		})
	}
}
