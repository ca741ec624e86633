"""Speech recognisers, the loop that trains them, and decoding."""
