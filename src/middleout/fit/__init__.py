"""Decide what a request keeps. No I/O: a fit returns a value that says what it did."""
