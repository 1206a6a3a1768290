"""What a person reads: the verdict, the terminal's table, and the HTML page with its plot."""
