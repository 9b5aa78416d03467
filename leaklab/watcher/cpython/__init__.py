"""Every interpreter trick: frames, settrace, the collector, forks and pending calls.

What differs from one Python to the next is in `versions`.
"""
