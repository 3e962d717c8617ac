"""From a problem to its result: build the model, choose the algorithms, and run them."""
