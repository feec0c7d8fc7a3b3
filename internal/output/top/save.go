package top

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	pprof "github.com/google/pprof/profile"
)

// save writes a profile to a new file in the current folder, and returns its name.
func save(p *pprof.Profile, now time.Time) (string, error) {
	stem := "heap-" + now.Format("20060102-150405")
	name := stem + ".pb.gz"
	for n := 2; ; n++ {
		if err := create(name, p); !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		name = fmt.Sprintf("%s-%d.pb.gz", stem, n)
	}
}

func create(name string, p *pprof.Profile) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = errors.Join(p.Write(file), file.Close()); err != nil {
		_ = os.Remove(name)
	}
	return err
}
