"""vLLM's arguments, its functions for a CPU, and the plug-in."""
