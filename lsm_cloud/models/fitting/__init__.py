"""What several classifiers use to learn: the table, its encodings, searches and tests."""
