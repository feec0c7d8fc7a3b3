package quantity

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// timeUnits also takes each word of two or more letters with a final s.
var timeUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "nsec": time.Nanosecond, "nanosecond": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "usec": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "milli": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day,
	"w": 7 * day, "wk": 7 * day, "week": 7 * day,
}

const number = `(\d{1,3}(?: \d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)`

var (
	plainNumber = regexp.MustCompile(`^` + number + `$`)
	// timePart is one number with its unit, and what joins it to the next.
	timePart = regexp.MustCompile(`^` + number + ` ?(\pL+)(?:\.$|,? (?:and )?|,)?`)
	// clockTime is hours:minutes:seconds. Slurm and ps put days- in front.
	clockTime = regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	// ambiguousTime matches 1:30, which may be minutes or hours, and 1,500.
	ambiguousTime = regexp.MustCompile(`\d[:,]\d`)
)

// ParseTime reads a time since the start of a run. A bare number is seconds.
func ParseTime(text string) (time.Duration, error) {
	rest := strings.TrimPrefix(normalize(text), "+")
	if plainNumber.MatchString(rest) {
		rest += "s"
	} else if clockTime.MatchString(rest) {
		rest = clockTime.ReplaceAllString(rest, "0${1}d${2}h${3}m${4}s")
	} else if ambiguousTime.MatchString(rest) {
		return 0, fmt.Errorf("the time %q is ambiguous; write it with units, such as 1m30s, 1h30m or 1.5s", text)
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		part := timePart.FindStringSubmatch(rest)
		if part == nil || timeUnit(part[2]) == 0 {
			return 0, fmt.Errorf("%q is not a time since the start; write it as 90, 90s or 1m30s", text)
		}
		value, _ := strconv.ParseFloat(strings.ReplaceAll(part[1], " ", ""), 64)
		total, rest = total+value*float64(timeUnit(part[2])), rest[len(part[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, fmt.Errorf("the time %q is too long", text)
	}
	return time.Duration(math.Round(total)), nil
}

// timeUnit returns 0 for a word that is not a unit.
func timeUnit(word string) time.Duration {
	if unit, ok := timeUnits[word]; ok || len(word) <= 2 {
		return unit
	}
	return timeUnits[strings.TrimSuffix(word, "s")]
}
