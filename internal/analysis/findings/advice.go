package findings

// Advice is one thing to try. The names in JSON and the codes are a promise to users.
type Advice struct {
	Code string `json:"code"`
	Text string `json:"text"`
	// SavesBytes is 0 if the saving cannot be worked out.
	SavesBytes int64 `json:"saves_bytes,omitempty"`
}

// remedy is one row of advice, for some sort of situation.
type remedy[S any] struct {
	code  string
	when  func(S) bool // nil if it always applies
	text  func(S) string
	saves func(S) int64 // nil if that cannot be worked out
}

// adviceCodes has the code of each row of all tables. A test compares it with the manual.
var adviceCodes []string

// remedies makes a table, which has the best row first.
func remedies[S any](rows ...remedy[S]) []remedy[S] {
	for _, row := range rows {
		adviceCodes = append(adviceCodes, row.code)
	}
	return rows
}

// advise returns the rows of a table that apply.
func advise[S any](table []remedy[S], situation S) (all []Advice) {
	for _, row := range table {
		if row.when != nil && !row.when(situation) {
			continue
		}
		a := Advice{Code: row.code, Text: row.text(situation)}
		if row.saves != nil {
			a.SavesBytes = max(row.saves(situation), 0)
		}
		all = append(all, a)
	}
	return all
}

// says is the text of a row that is the same in every situation.
func says[S any](text string) func(S) string { return func(S) string { return text } }
