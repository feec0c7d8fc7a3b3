package bpf

import "testing"

func TestReleasesThatAreTooOld(t *testing.T) {
	for release, want := range map[string]bool{
		"3.10.0-1160.el7.x86_64": true, "5.15.167.4-microsoft-standard-WSL2": true, "5.19.0": true, "6.0.19": true,
		"6.1.0-59-amd64": false, "6.1-rc1": false, "6.10.0": false, "7.0.0": false, "10.0.0": false, "custom": false,
	} {
		if got := isTooOld(release); got != want {
			t.Errorf("%s is too old: %t, want %t", release, got, want)
		}
	}
}
