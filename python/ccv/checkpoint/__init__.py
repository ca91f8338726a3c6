"""`python -m ccv.checkpoint`: the depthwise convolutions of a checkpoint."""
