# Functions for every pipeline.
