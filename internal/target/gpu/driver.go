package gpu

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// DriverName is what programs ask the loader for.
const DriverName = "libcuda.so.1"

// DriverPath looks for the driver where the loader would, without loading it.
// It is empty if there is none.
func DriverPath() string {
	for _, dir := range filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")) {
		if _, err := os.Stat(filepath.Join(dir, DriverName)); err == nil {
			return filepath.Join(dir, DriverName)
		}
	}
	cache, _ := exec.Command("/sbin/ldconfig", "-p").Output()
	entry := regexp.MustCompile(`\t` + regexp.QuoteMeta(DriverName) + ` \(.*` + ldconfigArchitecture + `.*\) => (.*)`)
	if m := entry.FindSubmatch(cache); m != nil {
		return string(m[1])
	}
	return ""
}
