"""What PyTorch needs: its ops, their gradients, and its compiler and exporters."""
