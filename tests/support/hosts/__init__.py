"""Runs real agent hosts offline. The model is scripted; everything else is real."""
