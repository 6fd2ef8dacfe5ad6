"""A cross convolutional network that learns in minutes on a CPU. It is not the paper's.

The paper's segments are features, from which a large decoder learns to paint the change. Here they are cut-outs of
the frame itself, each kernel sums to one, and the moved cut-outs are laid over the background. So colours and edges
are right from the start, and all that is left to learn is what moves together, and how.
"""
