"""What would fit on a device."""
