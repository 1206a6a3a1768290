"""What follows the arms: statistics, the result, and its record."""
