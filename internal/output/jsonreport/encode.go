package jsonreport

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"github.com/vramprof/vramprof/internal/analysis/findings"
)

const indent = "  "

func newEncoder(w io.Writer, margin string) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetIndent(margin, indent)
	encoder.SetEscapeHTML(false)
	return encoder
}

func encode(w io.Writer, d any) error { return newEncoder(w, "").Encode(d) }

// openFindings begins the document's own list. No string can have it, because JSON escapes a line break.
const openFindings = "\n" + indent + `"findings": [`

// encodeWithFindings writes findings into a document that has none, one at a time. They can be hundreds of
// megabytes, and an encoder keeps two copies of all that it is given.
func encodeWithFindings(w io.Writer, d *document, found []findings.Finding) error {
	var rest, one bytes.Buffer
	if err := encode(&rest, d); err != nil {
		return err
	}
	before, after, _ := bytes.Cut(rest.Bytes(), []byte(openFindings))
	out, encoder := bufio.NewWriterSize(w, 1<<16), newEncoder(&one, indent+indent)
	// A bufio.Writer keeps its first error for Flush.
	_, _ = out.Write(before)
	_, _ = out.WriteString(openFindings)
	for i := range found {
		one.Reset()
		one.WriteString("\n" + indent + indent)
		if err := encoder.Encode(jsonOf(&found[i])); err != nil {
			return err
		}
		if i < len(found)-1 {
			one.Bytes()[one.Len()-1] = ','
		} else {
			one.WriteString(indent)
		}
		_, _ = out.Write(one.Bytes())
	}
	_, _ = out.Write(after)
	return out.Flush()
}
