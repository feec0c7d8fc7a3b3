package modules

import "slices"

// locateKeras uses the names of the running layers, which unlike PyTorch's modules know their own.
func locateKeras(_ *Names, q *question) (way []step) {
	for _, layer := range slices.Backward(q.running) {
		text, words := q.AttrWords(layer, "name")
		if text == 0 {
			text, words = q.AttrWords(layer, "_name") // Keras 2
		}
		name := q.Text(text)
		if name == "" || len(name) > maxNameBytes {
			return nil
		}
		// A subclass may call a layer's __call__ from its own.
		if len(way) == 0 || way[len(way)-1].object != layer {
			q.rely(slices.Concat(words, q.TextWords(text))...)
			way = append(way, step{layer, name})
		}
	}
	return way
}
