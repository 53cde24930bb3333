"""Reading, writing and fetching files: plumbing that knows nothing of SQuAD or of Tensors."""
