"""What every probe stands on: the recorder, its guard, and the wrapping of functions."""
