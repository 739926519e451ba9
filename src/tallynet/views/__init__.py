"""Results as text for people, as CSV and as JSON. No mathematics."""
