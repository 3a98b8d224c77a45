"""The whole pipeline as an ONNX graph of standard operators."""
