"""Read numbers, dates, angles and class names as people type them."""
