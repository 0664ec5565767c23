"""What people read: rankings, plots, material for a paper, and the static site that shows them."""
