// Package warnings has what users must know in order to read the numbers correctly.
// Code decides by a warning's Level and Code, and never by its words.
package warnings

import (
	"cmp"
	"fmt"
	"slices"
)

// Level says how much a warning matters. It is printed before the message.
type Level string

// The levels.
const (
	// Incomplete means that the numbers may be wrong.
	Incomplete Level = "incomplete"
	// Suspect means that the numbers are right, but may not be of the work that the user meant.
	Suspect Level = "warning"
	// Note is anything else that is worth knowing.
	Note Level = "note"
)

// Code names the reason for a warning. Recordings and the public package give it out, so it never changes.
type Code string

// The codes. The manual describes each.
const (
	LostEvents        Code = "lost_events"
	MissedCalls       Code = "missed_calls"
	UncountedMemory   Code = "uncounted_memory"
	LimitReached      Code = "limit_reached"
	AllocatorMismatch Code = "allocator_mismatch"
	NoEnd             Code = "no_end"
	NoCUDACall        Code = "no_cuda_call"
	PoolNotFollowed   Code = "pool_not_followed"
	UnknownDevice     Code = "unknown_device"
	NotInNVML         Code = "not_in_nvml"
	MissingFrames     Code = "missing_frames"
	NoHolders         Code = "no_holders"
	HostNotSampled    Code = "host_not_sampled"
	StillRunning      Code = "still_running"
	UnmatchedFree     Code = "unmatched_free"
	SharedMemory      Code = "shared_memory"
	SeveralRecordings Code = "several_recordings"
	NewerRecording    Code = "newer_recording"
	OtherMoment       Code = "other_moment"
	Other             Code = "other"
)

// levels has the codes that are more than a Note.
var levels = map[Code]Level{
	LostEvents: Incomplete, MissedCalls: Incomplete, UncountedMemory: Incomplete, LimitReached: Incomplete,
	AllocatorMismatch: Incomplete, NoEnd: Incomplete, NoCUDACall: Suspect,
}

// Warning is one thing that users must know.
type Warning struct {
	Level   Level  `cbor:"level"`
	Code    Code   `cbor:"code"`
	Message string `cbor:"message"`
	// Fix says what to do about it. It may be empty.
	Fix string `cbor:"fix,omitempty"`
}

// New returns a warning with the code's usual level.
func (c Code) New(format string, args ...any) Warning {
	return Warning{Level: cmp.Or(levels[c], Note), Code: c, Message: fmt.Sprintf(format, args...)}
}

// WithFix returns a copy that says what to do.
func (w Warning) WithFix(fix string) Warning {
	w.Fix = fix
	return w
}

// About returns a copy that begins with the name of a process.
func (w Warning) About(process string) Warning {
	w.Message = process + ": " + w.Message
	return w
}

// Text returns the message and the fix.
func (w Warning) Text() string {
	if w.Fix == "" {
		return w.Message
	}
	return w.Message + "; " + w.Fix
}

// String returns the line that users see.
func (w Warning) String() string { return string(w.Level) + ": " + w.Text() }

// List is warnings in the order in which they arose.
type List []Warning

// Add appends the warnings that the list does not have yet.
func (l *List) Add(more ...Warning) {
	for _, w := range more {
		if !slices.Contains(*l, w) {
			*l = append(*l, w)
		}
	}
}

// Has reports whether a warning has the code.
func (l List) Has(code Code) bool {
	return slices.ContainsFunc(l, func(w Warning) bool { return w.Code == code })
}

// Only returns the warnings that have one of the levels.
func (l List) Only(levels ...Level) List {
	return slices.DeleteFunc(slices.Clone(l), func(w Warning) bool { return !slices.Contains(levels, w.Level) })
}

// Serious returns the reasons not to trust the numbers, which are all warnings but the notes.
func (l List) Serious() List { return l.Only(Incomplete, Suspect) }
