"""Help with the labels themselves: which are doubtful, and which samples to label next."""
