package tensors

import (
	"strings"
	"testing"
)

// modelsOf makes layers from lines such as net/block:Class. A layer must come after the one that contains it.
func modelsOf(lines ...string) KerasModels {
	var layers []*kerasLayer
	known := map[string]*kerasLayer{}
	for _, line := range lines {
		scope, class, _ := strings.Cut(line, ":")
		names := strings.Split(scope, "/")
		l := &kerasLayer{name: names[len(names)-1], path: strings.Join(names[min(1, len(names)-1):], "."), class: class}
		if outer := known[strings.Join(names[:len(names)-1], "/")]; outer != nil {
			outer.children = append(outer.children, l)
		}
		known[scope], layers = l, append(layers, l)
	}
	return newKerasModels(layers)
}

// The names of the ops under rec are those that Keras 3.16 has made, and those under rec_1 are from Keras 3.8.
func TestLayerOfAnOp(t *testing.T) {
	models := modelsOf("rec:Sequential", "rec/blk:Block", "rec/blk/up:Dense", "rec/blk/dense:Dense", "rec/blk/dense_1:Dense",
		"rec/blk/batch_normalization:BatchNormalization", "rec/head:Dense",
		"twin:Sequential", "twin/a:Dense", "twin:Sequential", "twin/a:Conv2D")
	for op, want := range map[string]string{
		"rec/head/Tensordot/MatMul":                    "head Dense",
		"rec/blk/batch_normalization/moments/mean":     "blk.batch_normalization BatchNormalization",
		"gradient_tape/rec/blk/up/Tensordot/MatMul/Ma": "blk.up Dense",
		"rec/blk/mul":                  "blk Block",
		"rec/head":                     "rec Sequential",
		"rec/blk/dense_1/BiasAdd":      "blk.dense_1 Dense",
		"rec/blk/dense_2/BiasAdd":      "blk.dense Dense",
		"rec_1/blk_1/up_1/MatMul":      "blk.up Dense",
		"rec_1/blk_1/dense_1_2/MatMul": "blk.dense_1 Dense",
		"rec_1/blk_1/dense_1/MatMul":   "blk Block",
		"blk/up/MatMul":                "blk.up Dense",
		"twin/a/BiasAdd":               "twin Sequential",
		"compile_loss/mse/sub":         " ",
		"adam/Sqrt":                    " ",
		"head":                         " ",
	} {
		if path, class := models.LayerOf(op); path+" "+class != want {
			t.Errorf("%s is of %q %q, want %q", op, path, class, want)
		}
	}
}
