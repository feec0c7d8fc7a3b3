package quantity

import (
	"strings"
	"testing"
	"time"
)

func TestBytes(t *testing.T) {
	gib := func(n float64) int64 { return int64(n * (1 << 30)) }
	for n, want := range map[int64]string{
		0: "0 B", 7: "7 B", 512: "512 B", 1024: "1.0 KiB", 4 << 20: "4.0 MiB", 400 << 20: "400 MiB", 1020 << 20: "1020 MiB",
		gib(1.25): "1.25 GiB", gib(-1.5): "-1.5 GiB", gib(9.999): "10 GiB", gib(78.6): "78.6 GiB", gib(79.4): "79.4 GiB",
		80 << 30: "80 GiB", 100 << 30: "100 GiB", gib(139.4): "139.4 GiB", -1 << 63: "-8.0 EiB",
	} {
		if got := Bytes(n); got != want {
			t.Errorf("%d gives %q, want %q", n, got, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"8G": 8 << 30, "8g": 8 << 30, "8GB": 8e9, "8 GiB": 8 << 30, "1.5gb": 1.5e9, " 512Mi ": 512 << 20, ".5T": 1 << 39,
		"620756992": 620756992, "0": 0, "8B": 8, "100 bytes": 100, "64k": 65536,
		"8 gigabytes": 8e9, "8 GBytes": 8e9, "2 Gibibytes": 2 << 30, "8 gigs": 8 << 30, "8\u00a0GiB": 8 << 30, "1 500 MB": 1.5e9,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"8": "ambiguous", "8000": "ambiguous", "1.5": "ambiguous", "1,5G": "ambiguous", "1,500MB": "ambiguous",
		"": "not a size", "-1G": "not a size", "8X": "not a size", "G": "not a size", "1e9": "not a size", "9999999T": "too large",
	} {
		if _, err := ParseSize(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want one with %q", text, err, want)
		}
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "90s": 90 * time.Second, "1m30s": 90 * time.Second, "1m 30s": 90 * time.Second,
		"1.5": 1500 * time.Millisecond, "250ms": 250 * time.Millisecond, "2 min": 2 * time.Minute, "1H": time.Hour,
		"2d": 48 * time.Hour, "1d12h": 36 * time.Hour, "0": 0,
		"1.5d": 36 * time.Hour, "2hr": 2 * time.Hour, "2 Hrs": 2 * time.Hour, ".5 days": 12 * time.Hour, "1w": 168 * time.Hour,
		"1h1d": 25 * time.Hour, "1 hour and 30 minutes": 90 * time.Minute, "1 hr, 30 min.": 90 * time.Minute, "+5s": 5 * time.Second,
		"500 msec": 500 * time.Millisecond, "20 milliseconds": 20 * time.Millisecond, "3µs": 3 * time.Microsecond, "0.07s": 70 * time.Millisecond,
		"01:30:00": 90 * time.Minute, "1-12:00:00": 36 * time.Hour, "0:00:01.5": 1500 * time.Millisecond,
		" 90\u00a0s\r\n": 90 * time.Second, "3 600": time.Hour, "1m.5s": 60500 * time.Millisecond,
	} {
		if got, err := ParseTime(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"1:30": "ambiguous", "1,5": "ambiguous", "1m30": "not a time", "": "not a time", "-5s": "not a time", "soon": "not a time",
		"1 30": "not a time", "1 month": "not a time", "1ds": "not a time", "1,5h": "ambiguous", "1:75:00": "ambiguous", "99999w": "too long",
	} {
		if _, err := ParseTime(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want one with %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"8G", "1.5 gb", "0", "1m30s", "9999d1h", "2 hours", "9999d2500000h"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseSize(text); err == nil && size < 0 {
			t.Errorf("%q is %d bytes", text, size)
		}
		if d, err := ParseTime(text); err == nil && d < 0 {
			t.Errorf("%q is %v", text, d)
		}
	})
}
