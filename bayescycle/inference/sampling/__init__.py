"""The sampler and its diagnostics: all contact with the machinery of PyTensor and nutpie."""
