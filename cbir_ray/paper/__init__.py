"""The retrieval paper's search as written: ring histograms slid over the pixels themselves."""
