//go:build frameworks

package e2e

import "fmt"

func init() {
	addCases(
		knownCase{
			command: "trainer_peak.py plain", capacity: "24G", atLine: true,
			screen: []string{
				`5\.1\d GiB in \d+ blocks, activations`, `2\.5 GiB in model\.layers\.\*\.self_attn`, `1\.38 GiB in model\.layers\.\*\.mlp`,
				`By category: activations`, `-lines \S*peak\.pb\.gz`,
			},
			notOnScreen: []string{`through softmax`, `frozen`},
			check: func(r *result, d document) {
				r.wantPeaksOfPyTorch(d)
				r.wantInReport(`activations\n +<module>  trainer_peak\.py:\d+\n +2\.5 GiB in model\.layers`)
			},
		},
		knownCase{
			command: "trainer_peak.py lora", capacity: "24G", atLine: true,
			screen:      []string{`gradients are only 2\.0 MiB`},
			notOnScreen: []string{`gradients 1000 MiB`},
			check:       (*result).wantPeaksOfPyTorch,
		},
		knownCase{
			command: "teacher_and_student.py", capacity: "4G", atLine: true,
			screen: []string{copyRow(512, "teacher", 12), copyRow(256, "student", 13)},
			check:  (*result).wantPeaksOfPyTorch,
		},
		knownCase{
			command: "teacher_and_student.py", capacity: "4G", flags: []string{"--no-holders"}, atLine: true,
			screen: []string{copyRow(512, "", 12), copyRow(256, "", 13)},
		},
	)
}

func copyRow(size int, holder string, line int) string {
	if holder != "" {
		holder = `, held by ` + holder + `\S*`
	}
	return fmt.Sprintf(`%d MiB in \d blocks, parameters%s build \S+ (\(through [^)]*\) )?(called from )?<module> \S+\.py:%d`, size, holder, line)
}

func (r *result) wantPeaksOfPyTorch(d document) {
	r.t.Helper()
	device := d.Devices[0]
	// cuBLAS takes some memory straight from CUDA.
	direct := device.Peak.Used - device.AllocatorPeaks["pytorch"]
	r.job.wantEqual("the peaks of used and reserved memory",
		[]int64{device.AllocatorPeaks["pytorch"], device.ReservedPeak - direct}, []int64{r.printed("peak"), r.printed("reserved")})
}
