"""The exact policy gradients of Agarwal, Kakade, Lee and Mahajan (2021), as methods of `solve`.

Their theorems assume rewards from 0 to 1, so a step size from "theory" is divided by the rewards' range.
"""
