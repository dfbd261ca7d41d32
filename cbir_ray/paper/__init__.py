"""The search of Qi et al. (2014), which slides a window over the pixels themselves.

"The paper" in this package is that one. `hah` describes a window by colour histograms of concentric
rings, and `cascade` compares windows with the query in a coarse and a fine stage. `gabor` and
`cooc` are the texture methods that the paper compares it with.

A scan is cut into blocks of windows by `plan` and `windows`. `matcher` searches a block on a
worker, `tasks` hands the blocks out, and `ranking` merges what comes back.
"""
