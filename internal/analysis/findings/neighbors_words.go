package findings

import (
	"fmt"

	"github.com/vramprof/vramprof/internal/base/quantity"
)

// name is for the start of a sentence.
func (c *crowd) name() string {
	var all []Who
	var homes []string
	for _, n := range c.all {
		if all = append(all, n.Who); n.visit != nil {
			homes = append(homes, n.visit.home.device.Label())
		}
	}
	// Copies of a program that each have a GPU of their own are ranks, even if no variable numbers them.
	if len(distinct(homes)) == len(all) {
		return nameProcesses(all, "other ranks")
	}
	return nameProcesses(all, "other processes")
}

func (c *crowding) describe() string {
	name, had := c.name(), quantity.Bytes(c.bytes)
	if !c.Traced {
		return fmt.Sprintf("%s, which is not traced, had %s.", name, had)
	}
	var used, reserved, context int64
	var homes []string
	areEqual := true
	for _, n := range c.all {
		used, reserved, context = used+*n.Used, reserved+*n.Reserved, context+*n.Context
		if areEqual = areEqual && c.parts(*n.Used, *n.Reserved, *n.Context) == c.parts(*c.Used, *c.Reserved, *c.Context); n.visit != nil {
			homes = append(homes, n.visit.home.device.Label())
		}
	}
	subject, works := "together they", "work"
	if len(c.all) == 1 {
		subject, works = "it", "works"
	} else if areEqual {
		subject, used, reserved, context = "each", *c.Used, *c.Reserved, *c.Context
	}
	if c.visit != nil {
		name, had = fmt.Sprintf("%s %s on %s, but", name, works, numbered("device", homes)), had+" here"
	}
	if reserved+context == 0 {
		return fmt.Sprintf("%s had %s.", name, had) // it is all from before an attach
	}
	return fmt.Sprintf("%s had %s: %s %s.", name, had, subject, c.parts(used, reserved, context))
}

// parts says how a neighbor's memory was divided.
func (c *crowding) parts(used, reserved, context int64) string {
	words := "used " + quantity.Bytes(used)
	switch {
	case reserved == 0:
		return "had only a context of " + quantity.Bytes(context)
	case c.arenas != nil:
		words += fmt.Sprintf(" of the %s that %s reserved", quantity.Bytes(reserved), c.framework())
	}
	if context > 0 {
		words += ", plus " + quantity.Bytes(context) + " of context"
	}
	return words
}

// framework names the owner of the crowd's arenas, or returns "".
func (c *crowding) framework() string {
	if c.crowd == nil || c.arenas == nil {
		return ""
	}
	return frameworkOf(c.at.recording.Stacks.Whole(c.arenas.Stack), c.arenas.Allocator)
}
