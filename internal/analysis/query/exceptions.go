package query

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Exception is blocks that do not have the category of their account's StackOf, or the layer of its labels.
type Exception struct {
	Account  int
	Category string
	Layer    Layer
	snapshot.Amount
}

// Exceptions returns those of the accounts at a moment, in the order of the accounts. It is for an output that makes its own sums.
func (j *Job) Exceptions(accounts []snapshot.Sample, m Moment) (all []Exception) {
	e := j.evidence()
	for account, parts := range e.divide(accounts, j.censusesOf(m, accounts), e.mixed) {
		own := LayerOf(accounts[account].Labels)
		for _, p := range parts {
			if layer := cmp.Or(Layer{p.module, p.moduleClass}, own); p.category != e.purposes[account].usual || layer != own {
				all = append(all, Exception{account, p.category, layer, p.Amount})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Exception) int { return a.Account - b.Account })
	return all
}

// MostExceptions returns about how many kinds of Exception an account can have.
func (j *Job) MostExceptions(account int) int {
	if e := j.evidence(); len(e.purposes) > 0 {
		return len(e.purposes[account].seen) + len(e.purposes[account].gradients)
	}
	return 0
}
