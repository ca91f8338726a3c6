"""What the archive of `make gpu-check` runs."""
