package holders

// Pool keeps one copy of equal holdings, of which the ranks of a job have many. The zero value is empty.
type Pool struct{ known map[Holding]*Holding }

// Share returns the pool's copy.
func (p *Pool) Share(h Holding) *Holding {
	if p.known == nil {
		p.known = map[Holding]*Holding{}
	}
	shared := p.known[h]
	if shared == nil {
		shared = new(h)
		p.known[h] = shared
	}
	return shared
}
