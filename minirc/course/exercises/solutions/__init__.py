"""One solution to each exercise. The grader takes the right forward values from them."""
