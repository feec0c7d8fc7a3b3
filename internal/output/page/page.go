// Package page writes a report as one HTML file that needs nothing else.
//
// The Go side only gathers and folds the data. The script in web/ draws it, and
// dist/ is that script's committed build, so that `go build` needs no Node.
package page

//go:generate npm --prefix web ci --ignore-scripts --no-audit --no-fund --silent
//go:generate npm --prefix web run --silent build

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/vramprof/vramprof/internal/analysis/report"
)

var (
	//go:embed page.html
	shell string
	//go:embed dist/page.js
	script string
	//go:embed dist/page.css
	styles string
	//go:embed dist/licences.txt
	licences string
)

// Write writes the page. It changes nothing that the report says, but names
// stacks on demand, so nothing else may use the report meanwhile.
func Write(w io.Writer, r *report.Report) error { return newSurvey(r).write(w, fullBudget) }

// WriteLive is like Write, for a page that is served and fetches itself again. finalPage is where the report
// will be after the run, or empty if there will be none.
func WriteLive(w io.Writer, r *report.Report, finalPage string) error {
	s := newSurvey(r)
	s.server = &server{clean(finalPage)}
	return s.write(w, fullBudget)
}

func (s *survey) write(w io.Writer, b budget) error {
	connect := "'none'"
	if s.server != nil {
		connect = "'self'"
	}
	packed, err := pack(s.document(b))
	// The size is known only after compression.
	for ; err == nil && len(packed) > b.packedBytes && b.rows > 1; packed, err = pack(s.document(b)) {
		b = b.halved()
	}
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(script))
	// Nothing that a program chose is in the markup: it is all inside the base64.
	_, err = strings.NewReplacer(
		"{{hash}}", base64.StdEncoding.EncodeToString(hash[:]),
		"{{connect}}", connect,
		"{{styles}}", styles,
		"{{licences}}", strings.NewReplacer("&", "&amp;", "<", "&lt;").Replace(licences),
		"{{data}}", base64.StdEncoding.EncodeToString(packed),
		"{{script}}", script,
	).WriteString(w, shell)
	return err
}

func pack(d *document) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(compressor).Encode(d), compressor.Close())
	return packed.Bytes(), err
}
