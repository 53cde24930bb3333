"""A published reader, DistilBERT, on minirc's own layers."""
