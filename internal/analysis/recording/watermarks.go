package recording

import "github.com/vramprof/vramprof/internal/model/snapshot"

const watermarkColumns = 2

// addWatermarks writes them only at the end, because all of them change in every step of a run that leaks.
func (w *Writer) addWatermarks(u Update) {
	if !u.Final {
		return
	}
	var table tableWriter
	for i, mark := range u.Watermarks {
		if mark != (snapshot.Watermark{}) {
			table.row(i, mark.Highest, mark.Highest-mark.AfterPause)
		}
	}
	w.next.Watermarks = table.data
}

func (b *builder) addWatermarks(c *chunk) {
	if !c.End {
		return
	}
	b.Watermarks = make([]snapshot.Watermark, len(b.Accounts))
	b.fail(b.eachAccount(c.Watermarks, watermarkColumns, func(i int, v []int64) {
		b.Watermarks[i] = snapshot.Watermark{Highest: v[0], AfterPause: v[0] - v[1]}
	}))
}
