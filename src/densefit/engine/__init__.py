"""Machine code: vector loops, matrix tiles and threads. It knows arrays and scalars, not networks."""
