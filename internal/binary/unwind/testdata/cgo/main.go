// This program has both Go code and C code.
package main

// int in_c(void) { return 0; }
import "C"

func main() { C.in_c() }
