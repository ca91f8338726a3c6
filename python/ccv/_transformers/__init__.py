"""How ccv.transformers enters the files of Hugging Face's models."""
