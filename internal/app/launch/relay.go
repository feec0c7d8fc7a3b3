package launch

// #include "relay.h"
import "C"

// startRelay passes our signals on to the command, until the function that it returns is called.
func startRelay() (stop func()) {
	C.relay_open()
	if C.relay_is_elsewhere() {
		return func() {}
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		C.relay_serve()
	}()
	return func() {
		C.relay_wake()
		<-served
		C.relay_close()
	}
}
