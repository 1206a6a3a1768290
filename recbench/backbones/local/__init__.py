"""A Hugging Face model on this machine: loading, generating and fine-tuning."""
