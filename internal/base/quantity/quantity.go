// Package quantity parses and formats sizes and times in human-readable form.
package quantity

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Bytes writes a size in binary units, as Size does.
func Bytes(n int64) string {
	if n < 0 {
		return "-" + Size(uint64(-n))
	}
	return Size(uint64(n))
}

// Size writes three digits, or four for hundreds of GiB, so that the parts of a
// large card can be told apart. Zeros at the end are dropped, but two digits
// stay: 4.0 MiB, 1.25 GiB, 80 GiB, 139.4 GiB. The page's format.ts has the same rule.
func Size(n uint64) string {
	if n < 1<<10 {
		return fmt.Sprintf("%d B", n)
	}
	digits := 3
	if n >= 100<<30 && n < 1000<<30 {
		digits = 4
	}
	number, unit, _ := strings.Cut(humanize.IBytesN(n, digits), " ")
	if strings.Contains(number, ".") {
		number = strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	}
	if len(number) == 1 {
		number += ".0"
	}
	return number + " " + unit
}

// Count formats a number with a noun, such as "1,024 bytes".
func Count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// Rate formats bytes per second, or per hour if the rate is low.
func Rate(perSecond float64) string {
	if perSecond < 100 {
		return Bytes(int64(perSecond*3600)) + "/h"
	}
	return Bytes(int64(perSecond)) + "/s"
}

// Duration writes a time to two or three digits.
func Duration(d time.Duration) string {
	switch {
	case d >= time.Minute:
		return d.Round(time.Second).String()
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Millisecond).String()
	}
}

// normalize returns text in lower case, with one plain space between its words.
func normalize(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }

var (
	sizePattern = regexp.MustCompile(`^\+?` + number + ` ?(?:([kmgt])(ib|i|b)?|(b))?$`)
	sizeWords   = strings.NewReplacer("bytes", "b", "byte", "b", "kilo", "k", "mega", "m", "giga", "g", "tera", "t",
		"kibi", "ki", "mebi", "mi", "gibi", "gi", "tebi", "ti", "megs", "m", "meg", "m", "gigs", "g", "gig", "g")
)

// ParseSize reads 8G and 8GiB as powers of 1024, as nvidia-smi and schedulers
// do, and 8GB as a power of 1000.
func ParseSize(text string) (int64, error) {
	if strings.Contains(text, ",") {
		return 0, fmt.Errorf("the size %q is ambiguous: a comma may mark thousands or decimals; write it as 1500M or 1.5G", text)
	}
	parts := sizePattern.FindStringSubmatch(sizeWords.Replace(normalize(text)))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size; write it as 8G, 8GB, 8GiB or 1.5gb", text)
	}
	value, _ := strconv.ParseFloat(strings.ReplaceAll(parts[1], " ", ""), 64)
	if parts[2] == "" && (value != math.Trunc(value) || parts[4] == "" && value > 0 && value < 1<<20) {
		return 0, fmt.Errorf("the size %q is ambiguous; give it a unit, such as %sG, %[2]sM or %[2]sB", text, parts[1])
	}
	base := 1024.0
	if parts[3] == "b" {
		base = 1000
	}
	if parts[2] != "" {
		value *= math.Pow(base, float64(strings.Index("kmgt", parts[2])+1))
	}
	if value >= 1<<62 {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return int64(math.Round(value)), nil
}

// Signed is like Bytes, but adds a plus sign to a positive size.
func Signed(bytes int64) string {
	if bytes > 0 {
		return "+" + Bytes(bytes)
	}
	return Bytes(bytes)
}
