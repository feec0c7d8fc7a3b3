// Package prologue reads the machine code of a function. It decides where a hook
// can go in the first instructions, and recognizes a few common patterns. Each
// architecture has its own implementation of the whole package.
package prologue
