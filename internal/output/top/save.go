package top

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	pprof "github.com/google/pprof/profile"
)

// save writes a profile to a new file in the current folder, and returns its name.
func save(p *pprof.Profile, now time.Time) (string, error) {
	var data bytes.Buffer
	if err := p.Write(&data); err != nil {
		return "", err
	}
	stem := "heap-" + now.Format("20060102-150405")
	name := stem + ".pb.gz"
	for n := 2; ; n++ {
		if err := create(name, data.Bytes()); !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		name = fmt.Sprintf("%s-%d.pb.gz", stem, n)
	}
}

func create(name string, data []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(name)
	}
	return err
}
