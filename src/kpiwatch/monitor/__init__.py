"""Watches a network as its data arrives.

The measurements in `series` are the truth, and all that is judged can be made again from them:
after a crash, a correction or a change of model, `scoring` replays them from a checkpoint.
"""
