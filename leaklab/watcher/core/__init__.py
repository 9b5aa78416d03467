"""What every probe stands on: its interface, the recorder, and the wrapping of other packages' functions."""
