"""The second stage: how nature departs from the fitted model, and the left-out tests of that.

It learns from the fit's residuals and from further measurements, and never feeds back into λ.
"""
