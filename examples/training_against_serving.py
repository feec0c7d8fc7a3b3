"""Serves or trains a model of two embedding tables with MXNet's Module API.

Training takes four times the memory, whatever the batch.
"""

import argparse

import mxnet as mx

WIDTH, BATCHES = 128, 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mode", choices=["serve", "bind", "train"])
parser.add_argument("--batch", type=int, default=1024)
parser.add_argument("--rows", type=int, default=2_000_000, help="of each table")
arguments = parser.parse_args()

user = mx.sym.Embedding(mx.sym.var("user"), input_dim=arguments.rows, output_dim=WIDTH)
item = mx.sym.Embedding(mx.sym.var("item"), input_dim=arguments.rows, output_dim=WIDTH)
score = mx.sym.LinearRegressionOutput(mx.sym.sum(user * item, axis=1), mx.sym.var("rating"))
model = mx.mod.Module(score, ["user", "item"], ["rating"], context=mx.gpu())

column = mx.nd.zeros(BATCHES * arguments.batch)
data = mx.io.NDArrayIter({"user": column, "item": column}, {"rating": column}, arguments.batch)

model.bind(data.provide_data, data.provide_label, for_training=arguments.mode != "serve")
if arguments.mode == "serve":
    model.init_params(mx.init.Zero())
    model.predict(data)
elif arguments.mode == "train":
    model.fit(data, eval_metric="mae", optimizer="adam", initializer=mx.init.Zero(), num_epoch=2)
mx.nd.waitall()
