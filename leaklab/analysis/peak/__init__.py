"""What is in the peak of a spike or a refused request, and what would fit on the host."""
