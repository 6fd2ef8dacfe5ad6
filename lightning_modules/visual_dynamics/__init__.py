"""Visual Dynamics (Xue, Wu, Bouman and Freeman, NIPS 2016): plausible next frames from one image."""
