package findings

// stateAdvice is for a model whose weights, gradients and optimizer state do not fit at any batch size.
func (f *failure) stateAdvice() []Advice { return advise(stateRemedies, f) }

// stepAdvice is for a step or a request that needs too much.
func (f *failure) stepAdvice() []Advice { return advise(stepRemedies, f) }

var stateRemedies = remedies(remedy[*failure]{
	code: "smaller_model",
	text: says[*failure]("Use a smaller model, or divide this one among several GPUs."),
})

var stepRemedies = remedies(remedy[*failure]{
	code: "smaller_pieces",
	text: says[*failure]("Do the work in smaller pieces, so that less of it is on the GPU at one time."),
})
