"""What happens to a table between reading and ordination, in one order for fits, batches, updates and new rows."""
