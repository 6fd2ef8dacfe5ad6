"""A variant that finds the right shape in a run of minutes. It is not the paper's, and uses no labels.

A deep decoder takes thousands of steps to draw even the mean face, and until then the view has nothing to align to.
Here depth and albedo are a learnt mean plus a blend of learnt changes. One small network guesses the view, and a
second reads everything else, and a correction to that guess, from the image turned to the front.
"""
