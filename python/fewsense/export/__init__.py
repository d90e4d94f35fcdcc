"""Decoders that run without fewsense: a C99 header, or an ONNX model."""
