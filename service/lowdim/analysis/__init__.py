"""What is read off a model or a table. Each function takes its own class of options, declared beside it."""
