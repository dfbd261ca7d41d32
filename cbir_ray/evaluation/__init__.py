"""Repeating the retrieval paper’s experiments on anyone’s labelled images."""
