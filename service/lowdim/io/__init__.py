"""Files and Python objects in, tables out; and tables written as bytes."""
