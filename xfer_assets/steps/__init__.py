"""One kind of step for each asset: what it is made from, and how."""
