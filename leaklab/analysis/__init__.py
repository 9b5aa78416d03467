"""From a recording to a diagnosis. It reads no clock and no process."""
