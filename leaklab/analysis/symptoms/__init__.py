"""What a recording shows that needs a cause. Each kind is asked whether a symptom is its own."""
