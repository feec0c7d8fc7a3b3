package page

import "github.com/chromedp/chromedp"

// point returns the spot at a share of an element's width.
func (p *tab) point(selector string, share float64) (x, y float64) {
	p.t.Helper()
	boxes := each[struct{ X, Y, Width, Height float64 }](p, selector,
		`e.scrollIntoView({block: "nearest"}), e.getBoundingClientRect().toJSON()`)
	if len(boxes) != 1 {
		p.t.Fatalf("%d elements are %s", len(boxes), selector)
	}
	return boxes[0].X + share*boxes[0].Width, boxes[0].Y + boxes[0].Height/2
}

func (p *tab) hoverAt(selector string, share float64) {
	p.t.Helper()
	must(p.t, p.driver.hover(p.point(selector, share)))
	p.awaitFrame()
}

func (p *tab) clickAt(selector string, share float64) {
	p.t.Helper()
	must(p.t, p.driver.click(p.point(selector, share)))
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.clickAt(selector, 0.5)
}

// dragOn drags between two shares of an element's width.
func (p *tab) dragOn(selector string, from, to float64) {
	p.t.Helper()
	start, y := p.point(selector, from)
	end, _ := p.point(selector, to)
	must(p.t, p.driver.drag(start, end, y))
}

func (p *tab) drag(from, to float64) {
	p.t.Helper()
	p.dragOn(plot, from, to)
}

// wheel turns the wheel over an element, with or without the Control key. The deltas are in pixels.
func (p *tab) wheel(selector string, share, deltaX, deltaY float64, control bool) {
	p.t.Helper()
	p.hoverAt(selector, share)
	x, y := p.point(selector, share)
	must(p.t, p.driver.wheel(x, y, deltaX, deltaY, control))
	// A browser delivers wheel events with its next frame.
	p.awaitFrame()
}

// keys types into whatever has the focus.
func (p *tab) keys(keys string, modifiers ...chromedp.Modifier) {
	p.t.Helper()
	var held chromedp.Modifier
	for _, modifier := range modifiers {
		held |= modifier
	}
	must(p.t, p.driver.keys(keys, held))
}

// press types into the first element that matches.
func (p *tab) press(selector, keys string, modifiers ...chromedp.Modifier) {
	p.t.Helper()
	if !eval[bool](p, `(e => (e?.focus(), e === document.activeElement))(document.querySelector(%q))`, selector) {
		p.t.Fatalf("%s is missing or cannot take the focus", selector)
	}
	p.keys(keys, modifiers...)
}
